//! The expected parts are those that the `codebleu` package 0.7.0 gives.

use super::*;

const JAVA_BEFORE: &str = "int sum(int[] rows) {
    int total = 0; // running
    for (int row : rows) {
        total = row;
    }
    return total;
}";
const JAVA_AFTER: &str = "int sum(int[] rows) {
    int total = 0;
    if (rows == null) {
        return -1;
    }
    for (int row : rows) {
        total = row;
    }
    while (total > 9) total--;
    return total;
}";
const CSHARP_BEFORE: &str = "int Size(Box box) {
    var item = box.Top;
    count = limit;
    return item.Size + count;
}";
const CSHARP_AFTER: &str = "int Size(Box box) {
    var item = box.Top;
    if (item == null) return 0; else count++;
    count = limit;
    return item.Size + count;
}";

#[track_caller]
fn assert_scores(language: Language, pairs: &[(&str, &str)], expected: [f64; 5]) {
    let overlap = |&(candidate, reference): &(&str, &str)| {
        Overlap::of(&Reading::of(language, candidate), &Reading::of(language, reference))
    };
    let CodeBleu { total, ngram, weighted_ngram, syntax, data_flow } =
        pairs.iter().map(overlap).sum::<Overlap>().score();
    let parts = [total, ngram, weighted_ngram, syntax, data_flow];
    assert_eq!(parts.map(|part| (part * 1e4).round() / 1e4), expected);
}

#[test]
fn java_scores_as_in_the_package() {
    let (short, long) = ((JAVA_BEFORE, JAVA_AFTER), (JAVA_AFTER, JAVA_BEFORE));
    assert_scores(Language::Java, &[short], [0.5937, 0.4663, 0.493, 0.5172, 0.7273]);
    assert_scores(Language::Java, &[long], [0.859, 0.4972, 0.7595, 0.8333, 1.0]);
    assert_scores(Language::Java, &[short, long], [0.7118, 0.5987, 0.5978, 0.6383, 0.8421]);
    assert_scores(Language::Java, &[(JAVA_AFTER, JAVA_AFTER)], [1.0; 5]);
}

#[test]
fn csharp_scores_as_in_the_package() {
    let (short, long) = ((CSHARP_BEFORE, CSHARP_AFTER), (CSHARP_AFTER, CSHARP_BEFORE));
    assert_scores(Language::CSharp, &[short], [0.5152, 0.5372, 0.5511, 0.5714, 0.4444]);
    assert_scores(Language::CSharp, &[long], [0.6741, 0.5698, 0.8857, 0.75, 0.5714]);
    assert_scores(Language::CSharp, &[short, long], [0.5967, 0.6934, 0.6793, 0.6486, 0.5]);
    assert_scores(Language::CSharp, &[(CSHARP_AFTER, CSHARP_AFTER)], [1.0; 5]);
}

#[test]
fn nothing_and_code_past_the_nesting_limit_score_nothing() {
    assert_scores(Language::Java, &[("", JAVA_AFTER)], [0.0; 5]);
    let deep = format!("x={}1{};", "(".repeat(3 * MAX_NESTING), ")".repeat(3 * MAX_NESTING));
    assert_scores(Language::Java, &[(&deep, JAVA_AFTER)], [0.0; 5]);
}
