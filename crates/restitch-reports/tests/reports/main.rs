mod crashes;
mod damage;
mod infer;
mod profiles;
mod samples;
mod sarif;

use std::io::Cursor;

use restitch_reports::{Frame, Profile, ProfileError, Report};

fn sample(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/samples/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn report(text: &str) -> Report {
    Report::read(text.as_bytes()).unwrap()
}

fn profile(bytes: &[u8]) -> Result<Profile, ProfileError> {
    Profile::read(Cursor::new(bytes), &|_| Vec::new())
}

fn is_user(frame: &Frame) -> bool {
    frame.owner.starts_with("Shop.") || frame.owner.starts_with("demo.")
}
