//! Encryption between bloomgate and the database.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::{Db, Engine};
use crate::site::Site;

tests!([postgres, mysql, mariadb]: the_mode_in_the_url_is_honoured);
tests!([postgres, mariadb]: a_server_without_tls_is_refused_when_it_is_required);

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// Restarts the server so that it takes only TLS, with a certificate for 127.0.0.1.
fn require_tls(db: &Db, authority: &CertifiedIssuer<'_, KeyPair>) {
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, authority);
    let folder = &db.instance().folder;
    let pem = folder.join("server.pem");
    fs::write(&pem, certificate.unwrap().pem() + &key.serialize_pem()).unwrap();
    fs::set_permissions(&pem, Permissions::from_mode(0o600)).unwrap();
    chown(&pem, Some(folder.metadata().unwrap().uid()), None).unwrap();

    let options = if db.engine == Engine::Postgres {
        fs::write(folder.join("data/pg_hba.conf"), "hostssl all all all scram-sha-256").unwrap();
        ["--ssl=on", "--ssl_cert_file=PEM", "--ssl_key_file=PEM"]
    } else {
        ["--require-secure-transport=ON", "--ssl-cert=PEM", "--ssl-key=PEM"]
    };
    let options = options.map(|option| option.replace("PEM", pem.to_str().unwrap()));
    db.instance().restart_with(&options.each_ref().map(String::as_str));
}

fn the_mode_in_the_url_is_honoured(engine: Engine) {
    let (db, site, ours) = (Db::private(engine, &[]), Site::new(), authority("ours"));
    db.create("users");
    db.insert(&["alice"]);
    require_tls(&db, &ours);
    site.write("ours.pem", ours.pem()).write("other.pem", authority("other").pem());

    let [plain, required, verified] = engine.pick(
        [""; 3],
        ["sslmode=disable", "sslmode=require", "sslmode=verify-full&sslrootcert="],
        ["ssl-mode=DISABLED", "ssl-mode=REQUIRED", "ssl-mode=VERIFY_IDENTITY&ssl-ca="],
    );
    let url = |query: &str| format!("{}?{query}", db.url);
    let try_out = |url: &str| site.attach(url, "users", "username", &["--dry-run"]);
    try_out(&db.url).succeeded();
    try_out(&url(required)).succeeded();
    try_out(&url(plain)).failed(&["encryption|ssl-mode|password"]);
    try_out(&url(&format!("{verified}other.pem"))).failed(&["certificate"]);
    try_out(&url(&format!("{verified}missing.pem"))).failed(&["missing.pem"]);
    let trusted = url(&format!("{verified}ours.pem"));
    try_out(&trusted.replace("127.0.0.1", "localhost")).failed(&["certificate"]);

    site.attach(&trusted, "users", "username", &[]).succeeded();
    site.serve_ready().expect(&[("alice", "taken"), ("bob", "available")]);
}

fn a_server_without_tls_is_refused_when_it_is_required(engine: Engine) {
    let db = Db::with_users(engine, &["alice"]);
    let url = format!("{}?sslmode=require", db.url);
    Site::new().attach(&url, "users", "username", &[]).failed(&["TLS"]);
}
