use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::connection::{Connection, FULL, READ, codes, encode, serve_with_tokens};
use crate::site::Site;

const FOR_ANYONE: &str = "auth full-secret; hello 3 auth default read-secret; quit; reset";
const FOR_READERS: &str = "bf.exists f a; bf.mexists f a; bf.card f; bf.info f; exists f; type f; \
    sismember registry:usernames a; smismember registry:usernames a; ttl f; pttl f; expiretime f; \
    pexpiretime f; keys *; scan 0; dbsize; memory usage f; multi; exec; discard; ping; echo a; select 0; \
    client id; info; command; config get *; module list; time";
/// A dump holds the seed, with which anyone could make items that collide.
const FOR_WRITERS: &str = "bf.add f a; bf.madd f a; bf.insert f items a; bf.reserve g 0.1 9; \
    bf.merge g f; bf.scandump f 0; bf.loadchunk g 1 x; del f; unlink f; expire f 9; pexpire f 9; \
    expireat f 9; pexpireat f 9; persist f; rename f g; renamenx f g; copy f g; flushdb; flushall";

#[test]
fn every_command_needs_its_token() {
    let site = Site::new();
    let server = serve_with_tokens(&site);
    let connect = |token: Option<&str>| {
        let mut client = Connection::to(&server);
        token.inspect(|token| assert_eq!(client.say(&format!("AUTH {token}")), "OK"));
        client
    };
    let mut owner = connect(Some(FULL));
    let examples = [FOR_ANYONE, FOR_READERS, FOR_WRITERS].map(|list| list.split("; "));
    let tried: BTreeSet<_> = examples
        .iter()
        .cloned()
        .flatten()
        .map(|command| command.split(' ').next().unwrap())
        .collect();
    let known = owner.say("COMMAND LIST");
    assert_eq!(known.trim_matches(['[', ']']).split(' ').collect::<BTreeSet<_>>(), tried);

    let tokens = [(None, "-NOAUTH"), (Some(READ), "-NOPERM"), (Some(FULL), "")];
    for (needs, commands) in examples.into_iter().enumerate() {
        for (command, (has, (token, refusal))) in commands
            .flat_map(|command| tokens.iter().enumerate().map(move |token| (command, token)))
        {
            owner.say("FLUSHALL; BF.ADD f first");
            let reply = connect(*token).say(command);
            if has < needs {
                assert!(reply.starts_with(refusal), "{command} with {token:?}: {reply}");
                assert_eq!(owner.say("KEYS ?; BF.CARD f; TTL f"), "[f]; 1; -1");
            } else {
                assert!(!reply.starts_with("-NO"), "{command} with {token:?}: {reply}");
            }
        }
    }
}

#[test]
fn a_token_cannot_be_got_around() {
    let site = Site::new();
    let server = serve_with_tokens(&site);
    let mut client = Connection::to(&server);

    let guesses = client.say("AUTH wrong-secret; HELLO 3; HELLO 3 AUTH default wrong-secret; PING");
    assert_eq!(codes(&guesses), ["-WRONGPASS", "-NOAUTH", "-WRONGPASS", "-NOAUTH"]);
    let queued = client.say(&format!("AUTH anyone {READ}; MULTI; BF.ADD f a; EXEC; EXISTS f"));
    assert_eq!(codes(&queued), ["OK", "OK", "-NOPERM", "-EXECABORT", "0"]);
    assert_eq!(
        codes(&client.say(&format!("AUTH {FULL}; RESET; PING"))),
        ["OK", "RESET", "-NOAUTH"]
    );

    // The limits on a stranger end with the AUTH, also within a pipeline.
    let large = "x".repeat(100_000);
    assert_eq!(client.say(&format!("AUTH {FULL}; BF.ADD f {large}")), "OK; 1");
    let mut stranger = Connection::to(&server);
    stranger.send(encode(&["ECHO", &large])).unwrap();
    assert!(stranger.rest().contains("16384 bytes at most"));
    assert!(!server.stop(Signal::TERM).contains("secret"));
}

#[test]
fn the_read_token_keeps_to_its_rate() {
    let site = Site::new();
    let server =
        serve_with_tokens(site.write("bloomgate.toml", "[server]\nread_keys_per_second = 2"));
    let mut client = Connection::to(&server);
    let checks = ["BF.EXISTS f a"; 500].join("; ");

    assert!(client.say(&format!("AUTH {READ}; BF.MEXISTS f a b c")).contains("2 keys a second"));
    let replies = client.say(&checks);
    assert!(replies.starts_with("0; 0; ") && replies.contains("2 keys a second"));
    assert!(!client.say(&format!("AUTH {FULL}; {checks}")).contains("ERR"));
}

#[test]
fn the_port_is_not_opened_to_other_machines_without_a_token() {
    let said = Site::new().fail(&["serve", "--http", "127.0.0.1:0", "--resp", "0.0.0.0:0"]);
    assert!(said.contains("BLOOMGATE_TOKEN"), "{said}");
}
