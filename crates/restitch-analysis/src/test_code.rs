use restitch_ir::File;

const TEST_MARKS: [&str; 7] =
    ["Test", "ParameterizedTest", "Fact", "Theory", "TestMethod", "TestCase", "TestFixture"];

const TEST_FRAMEWORKS: [&str; 6] =
    ["org.junit", "junit.", "org.testng", "NUnit", "Xunit", "Microsoft.VisualStudio.TestTools"];

/// Whether the file holds tests or their helpers.
pub fn is_test(file: &File) -> bool {
    let mut marks = file.methods.iter().flat_map(|(_, method)| &method.annotations);
    let is_framework = |path: &str| TEST_FRAMEWORKS.iter().any(|name| path.starts_with(name));
    is_test_path(file.path())
        || file.imports.iter().any(|import| is_framework(&import.path))
        || marks.any(|mark| TEST_MARKS.contains(&mark.name.as_str()))
}

/// Whether the folders of a path say as much, with no look at the file.
pub fn is_test_path(path: &str) -> bool {
    let is_test_folder = |folder: &str| {
        let is_test_word =
            |word: &str| ["test", "tests"].iter().any(|w| word.eq_ignore_ascii_case(w));
        folder.split('.').any(is_test_word) || folder.ends_with("Tests") || folder == "testFixtures"
    };
    path.split('/').take_while(|folder| *folder != "main").any(is_test_folder)
}
