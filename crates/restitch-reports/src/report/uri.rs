use percent_encoding::percent_decode_str;

/// Whether a URI stands on its own, so that no base applies to it.
pub(super) fn is_absolute(uri: &str) -> bool {
    uri.starts_with(['/', '\\']) || uri.split('/').next().is_some_and(|first| first.contains(':'))
}

/// The path in a SARIF URI, in any of the spellings that tools write.
pub(super) fn to_path(uri: &str) -> String {
    let path = match uri.split_at_checked(5) {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file:") => {
            rest.strip_prefix("//").filter(|rest| is_absolute(rest)).unwrap_or(rest)
        }
        _ => uri,
    };
    let path = percent_decode_str(path).decode_utf8_lossy();
    match path.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => path[1..].to_owned(),
        _ => path.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn spellings_of_a_file() {
        for (uri, path) in [
            ("file:///a/B.cs", "/a/B.cs"),
            ("file:/a/B.cs", "/a/B.cs"),
            ("file:a/B.cs", "a/B.cs"),
            ("FILE:///C:/a/B.cs", "C:/a/B.cs"),
            ("file:///c%3A/a/B.cs", "c:/a/B.cs"),
            ("file://C:/a/B.cs", "C:/a/B.cs"),
            ("file://server/share/B.cs", "//server/share/B.cs"),
            ("a+b/%C3%B6%2520.cs", "a+b/ö%20.cs"),
        ] {
            assert_eq!(super::to_path(uri), path);
        }
    }
}
