use bloomgate_registry::import::Collision;

use super::*;

#[tokio::test]
async fn the_first_spelling_is_stored_and_an_import_can_be_repeated() {
    let site = Site::new();
    let ids = ["bob", "Alice", "bob", "alice", "alice1"];
    let collision = || Collision {
        origin: Origin { input: 0, line: 4 },
        spelling: b"alice".to_vec(),
        holder: b"Alice".to_vec(),
    };

    let first = site.import(&ids);
    assert_eq!((first.added, first.already_there, first.collisions), (3, 1, vec![collision()]));
    let again = site.import(&ids);
    assert_eq!((again.added, again.already_there, again.collisions), (0, 4, vec![collision()]));
}

#[tokio::test]
async fn rows_that_do_not_fit_in_memory_are_all_stored() {
    let site = Site::with_rule(Rule::Exact);
    let ids: Vec<_> =
        (0..1_500).map(|n| format!("{}{}", n * 7 % 1_500, "x".repeat(30_000))).collect();

    assert_eq!(site.import(&ids).added, 1_500);
    assert_eq!(count(&site.start().await, &ids, Verdict::Taken).await, 1_500);
}
