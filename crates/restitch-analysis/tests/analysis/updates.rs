use crate::{analyse, file, traces};

const CALLER: &str =
    "public class Caller { public int f(Book b, String k) { return b.find(k).length(); } }";
const BYSTANDER: &str = "class Bystander { int g() { return 1; } }";

/// Versions of one file, which between them change bodies, positions, members and supertypes.
const BOOKS: [&str; 7] = [
    "class Book { String find(String k) { return k; } }",
    "class Book { String find(String k) { return Math.random() > 0 ? k : null; } }",
    "\n\nclass Book { String find(String k) { return Math.random() > 0 ? k : null; } }",
    "class Book { Runnable r = () -> {}; String find(String k) { return Math.random() > 0 ? k : null; } }",
    "class Book { String find(int k) { return null; } }",
    "class Book extends java.util.ArrayDeque<String> { String find(String k) { return poll(); } }",
    "class Book { String find(String k) { return null; } } class Full extends Book { String find(String k) { return k; } }",
];

#[test]
fn an_update_finds_what_a_fresh_analysis_finds() {
    let (caller, bystander) = (file("Caller.java", CALLER), file("Bystander.java", BYSTANDER));
    let books = BOOKS.map(|text| file("Book.java", text));
    let fresh = books.each_ref().map(|book| analyse(&[&caller, &bystander, book]));
    assert_eq!(fresh.each_ref().map(|analysis| traces(analysis).len()), [0, 1, 1, 1, 0, 1, 0]);
    for before in fresh.iter().chain([&analyse(&[&caller, &bystander])]) {
        for (book, expected) in books.iter().zip(&fresh) {
            let updated = before.update(vec![caller.clone(), bystander.clone(), book.clone()]);
            assert_eq!(traces(&updated), traces(expected), "{}", book.source.text());
            assert!(
                !updated.affected().contains(&updated.project().file_id("Bystander.java").unwrap())
            );
        }
        assert_eq!(traces(&before.update(vec![caller.clone()])).len(), 0);
    }
}

#[test]
fn callers_are_redone_only_if_the_summary_changed() {
    let caller = file("Caller.java", CALLER);
    let before = analyse(&[&caller, &file("Book.java", BOOKS[0])]);
    let redone = |book: &str| {
        before.update(vec![caller.clone(), file("Book.java", book)]).stats().reanalysed
    };
    assert_eq!(redone("class Book { String find(String k) { String same = k; return same; } }"), 1);
    assert_eq!(redone(BOOKS[1]), 2);
}
