//! Which variables are kept from builds, and which values are masked in what builds print.

use std::cmp::Reverse;
use std::env;
use std::path::Path;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Names that no build sees. `*` stands for any text.
const WITHHELD: &[&str] = &[
    // Model providers, and the clouds that host models.
    "*_API_KEY",
    "ANTHROPIC_*KEY",
    "ANTHROPIC_*TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_*",
    "AWS_CONTAINER_AUTHORIZATION_*",
    "AWS_CONTAINER_CREDENTIALS_*",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AZURE_*KEY",
    "AZURE_*TOKEN",
    "AZURE_CLIENT_CERTIFICATE_*",
    "AZURE_CLIENT_SECRET",
    "CLAUDE_*TOKEN",
    "CLOUDSDK_AUTH_*",
    "GOOGLE_*CREDENTIALS",
    "GOOGLE_*TOKEN",
    "GOOGLE_GHA_CREDS_PATH",
    "HF_TOKEN",
    "HUGGING*TOKEN",
    "OPENAI_*KEY",
    "REPLICATE_API_TOKEN",
    "RESTITCH_*KEY",
    "RESTITCH_*TOKEN",
    // Forges.
    "AZURE_DEVOPS_EXT_PAT",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    // A CI job's identity.
    "*_FEDERATED_TOKEN*",
    "*_IDENTITY_TOKEN*",
    "*_ID_TOKEN*",
    "*_OIDC_TOKEN*",
    "ACTIONS_RUNTIME_TOKEN",
    "BUILDKITE_AGENT_ACCESS_TOKEN",
    "CI_JOB_JWT*",
    "CI_JOB_TOKEN",
    "IDENTITY_HEADER",
    "SYSTEM_ACCESSTOKEN",
    "SYSTEM_OIDCREQUESTURI",
    // Files that GitHub Actions publishes, or obeys in later steps.
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

/// A name looks secret if it holds one of these anywhere, as `PGPASSWORD` does.
const SECRET_PARTS: &[&str] = &[
    "CONNECTIONSTRING",
    "CONNSTR",
    "COOKIE",
    "CREDENTIAL",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "TOKEN",
    "WEBHOOK",
];
/// These count only as words: `PATH` holds `PAT`.
const SECRET_WORDS: &[&str] =
    &["AUTH", "AUTHORIZATION", "CREDS", "DSN", "JWT", "KEYS", "PASS", "PAT", "PW", "SAS", "SIG"];
const SECRET_ENDINGS: &[&str] = &["KEY", "KEYPASS", "PWD", "STOREPASS"];

/// A shorter value, such as `true` or `test`, would be masked all over the output.
const SHORTEST_MASKED: usize = 6;
/// A shorter key is a placeholder, and could well be part of `PATH`.
const SHORTEST_KEY: usize = 16;

const RESERVED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) static SECRETS: LazyLock<Secrets> = LazyLock::new(|| {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    Secrets::among(&Vec::from_iter(env::vars_os().map(|(name, value)| (text(name), text(value)))))
});

/// `text` with `***` for the value of each secret-looking variable. Mask before cutting: half a
/// secret is no longer recognised.
pub fn mask(text: &str) -> String {
    SECRETS.mask(text)
}

pub(crate) struct Secrets {
    /// The variables that are keys, and those that repeat one's value, as a URL may.
    pub(crate) withheld: Vec<String>,
    /// Longest first, since one may hold another.
    spellings: Vec<String>,
}

impl Secrets {
    fn among(variables: &[(String, String)]) -> Self {
        let keys = variables.iter().filter(|(name, value)| is_withheld(name, value));
        let keys: Vec<_> = keys.map(|(_, value)| value).filter(|value| !is_path(value)).collect();
        let holds_key =
            |value: &str| keys.iter().any(|key| key.len() >= SHORTEST_KEY && value.contains(*key));
        let withheld =
            variables.iter().filter(|(name, value)| is_withheld(name, value) || holds_key(value));

        let named = variables.iter().filter(|(name, _)| looks_secret(name)).map(|(_, it)| it);
        let embedded = variables.iter().flat_map(|(_, value)| embedded_secrets(value));
        let mut spellings: Vec<_> = (keys.iter().copied().chain(named).cloned().chain(embedded))
            .filter(|secret| secret.trim().len() >= SHORTEST_MASKED && !is_path(secret))
            .flat_map(|secret| spellings(secret.trim()))
            .filter(|spelling| spelling.len() >= SHORTEST_MASKED)
            .collect();
        spellings.sort_by_key(|spelling| Reverse(spelling.len()));
        Self { withheld: withheld.map(|(name, _)| name.clone()).collect(), spellings }
    }

    fn mask(&self, text: &str) -> String {
        let found = self.spellings.iter().filter(|spelling| text.contains(*spelling));
        found.fold(text.to_owned(), |text, spelling| text.replace(spelling, "***"))
    }
}

fn is_withheld(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    WITHHELD.iter().any(|pattern| crate::wildcard::matches(pattern.split('*'), &name))
        // GitLab's ID tokens have whatever name the pipeline gives them.
        || jwt_claims(value).is_some_and(|claims| claims.get("job_id").is_some())
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let ends_so = |word: &&str| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    SECRET_PARTS.iter().any(|part| words.concat().contains(part))
        || words.iter().any(|word| SECRET_WORDS.contains(word) || ends_so(word))
}

/// `PWD` and `TOKEN_FILE` say where something is, and errors must keep their paths.
fn is_path(value: &str) -> bool {
    Path::new(value).is_absolute() && Path::new(value).exists()
}

fn jwt_claims(value: &str) -> Option<serde_json::Value> {
    let claims = value.strip_prefix("eyJ")?.split('.').nth(1)?;
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()
}

/// As in `https://ci:SECRET@host`, `-Ddb.password=SECRET` and `Server=db;Pwd=SECRET`.
fn embedded_secrets(value: &str) -> Vec<String> {
    let parts = value.split(|c: char| c.is_whitespace() || ";&?".contains(c));
    let assigned = parts.filter_map(|part| match part.split_once('=') {
        Some((name, secret)) if looks_secret(name) => Some(secret.trim_matches(['"', '\''])),
        _ => jwt_claims(part).map(|_| part),
    });
    let logins = value.split("://").skip(1).filter_map(|address| {
        let login = address.split(['/', ' ']).next()?.rsplit_once('@')?.0;
        let token = (login.len() >= SHORTEST_KEY).then_some(login);
        login.split_once(':').map(|(_, password)| password).or(token)
    });
    let decoded = |secret: &str| percent_decode_str(secret).decode_utf8_lossy().into_owned();
    assigned.chain(logins).flat_map(|secret| [secret.to_owned(), decoded(secret)]).collect()
}

/// As it is, line by line, and as it stands in JSON, in a URL and in Base64.
fn spellings(secret: &str) -> Vec<String> {
    let json = serde_json::Value::from(secret).to_string();
    let mut all = vec![
        secret.to_owned(),
        json[1..json.len() - 1].to_owned(),
        utf8_percent_encode(secret, RESERVED_IN_URLS).to_string(),
    ];
    all.extend(secret.lines().map(|line| line.trim().to_owned()));
    // Base64 works in threes, and a login may stand before the secret.
    for start in 0..3 {
        let bytes = &secret.as_bytes()[start..];
        all.push(BASE64_STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3]));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(variables: &[(&str, &str)]) -> Secrets {
        Secrets::among(&Vec::from_iter(variables.iter().map(|&(a, b)| (a.into(), b.into()))))
    }

    #[test]
    fn keys_are_withheld_by_name_and_by_value() {
        let id_token = format!("eyJ9.{}.sig", BASE64_URL_SAFE_NO_PAD.encode(r#"{"job_id":"1"}"#));
        let withheld = [
            ("OPENAI_API_KEY", "bin"),
            ("RESTITCH_FORGE_TOKEN", "t"),
            ("AWS_BEARER_TOKEN_BEDROCK", "b"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "key.json"),
            ("ACTIONS_ID_TOKEN_REQUEST_URL", "u"),
            ("CIRCLE_OIDC_TOKEN_V2", "o"),
            ("FOR_VAULT", &id_token),
            ("CI_JOB_TOKEN", "0123456789abcdef"),
            ("CI_REPOSITORY_URL", "https://ci:0123456789abcdef@example.com/a.git"),
        ];
        let kept = [("PATH", "/usr/bin"), ("AWS_REGION", "eu"), ("NEXUS_PASSWORD", "for-a-feed")];
        let found = secrets(&[&withheld[..], &kept].concat()).withheld;
        assert_eq!(found, withheld.map(|(name, _)| name));
    }

    #[test]
    fn secret_looking_values_are_masked_wherever_they_come_from() {
        for variable in [
            ("PGPASSWORD", "hunter@2"),
            ("ORG_GRADLE_PROJECT_signingKey", "first line\nhunter@2\n"),
            ("ConnectionStrings__Default", "hunter@2"),
            ("FEED_PAT", "hunter@2"),
            ("MAVEN_OPTS", "-Xmx1g -Ddb.password='hunter@2'"),
            ("DATABASE", "Server=db;Pwd=hunter@2;"),
            ("DATABASE_URL", "postgres://app:hunter%402@db/shop"),
        ] {
            assert_eq!(secrets(&[variable]).mask("<hunter@2>"), "<***>", "{variable:?}");
        }
    }

    #[test]
    fn encoded_secrets_are_masked() {
        let secrets = secrets(&[("A_TOKEN", "open \"sesame\"!"), ("B_TOKEN", "open \"")]);
        assert_eq!(secrets.mask(r#"open \"sesame\"! open%20%22sesame%22%21"#), "*** ***");
        for login in ["a:", "ab:", "abc:"] {
            let masked =
                secrets.mask(&BASE64_STANDARD_NO_PAD.encode(format!("{login}open \"sesame\"!")));
            assert!(masked.contains("***") && masked.len() < 16, "{masked}");
        }
    }

    #[test]
    fn ordinary_values_stay() {
        let folder = env::temp_dir().join(".").join(".").display().to_string();
        let variables = [
            ("PWD", folder.as_str()),
            ("GIT_AUTHOR_NAME", "Someone"),
            ("CLASSPATH", "library.jar"),
            ("SKIP_PASSWORD", "false"),
        ];
        let text = variables.map(|(_, value)| value).join(" ");
        assert_eq!(secrets(&variables).mask(&text), text);
    }
}
