use restitch_core::{Kind, Language};
use restitch_knowledge::{Entry, Remedy};

use crate::entry;

fn fix(language: Language, kind: Kind, after: &str) -> Entry {
    Entry { language, kind, after: after.to_owned(), ..entry("fix", "if (a) s.use(); return;") }
}

#[test]
fn each_remedy_is_told_by_what_the_method_gains() {
    use Kind::{Leak, Null, Race};
    use Language::{CSharp, Java};

    for (language, kind, after, remedy) in [
        (Java, Null, "if (a) requireNonNull(s).use(); return;", Remedy::Throw),
        (CSharp, Null, "if (a) (s ?? throw e).use(); return;", Remedy::Throw),
        (CSharp, Null, "if (a) s?.use(); return;", Remedy::Fallback),
        (Java, Null, "if (s == null) return; if (a) s.use(); return;", Remedy::EarlyExit),
        (Java, Null, "if (a) if (s != null) s.use(); return; // or throw", Remedy::Guard),
        (Java, Null, "if (a && s != null) s.use(); return;", Remedy::Condition),
        (Java, Leak, "try (s) { if (a) s.use(); } return;", Remedy::Scope),
        (CSharp, Leak, "using (s) if (a) s.use(); return;", Remedy::Scope),
        (Java, Leak, "try { if (a) s.use(); } finally { s.close(); } return;", Remedy::Finally),
        (CSharp, Leak, "if (a) s.use(); s.Dispose(); return;", Remedy::Release),
        (Java, Race, "synchronized (lock) { if (a) s.use(); } return;", Remedy::Monitor),
        (CSharp, Race, "lock (gate) { if (a) s.use(); } return;", Remedy::Monitor),
        (Java, Race, "l.lock(); if (a) s.use(); l.unlock(); return;", Remedy::ExplicitLock),
        (CSharp, Race, "if (Volatile.Read(ref a)) s.use(); return;", Remedy::Atomic),
    ] {
        assert_eq!(fix(language, kind, after).remedy(), Some(remedy), "{after}");
    }
    assert_eq!(fix(Java, Kind::Perf, "return;").remedy(), None);
}

#[test]
fn what_a_fix_gained_holds_no_layout_or_comment() {
    let fix = fix(Language::Java, Kind::Null, "if (a&&b) // why\n s.use(); return;");
    assert_eq!(fix.gained(), ["&& b )", "( a &&", "a && b", "b ) s"]);
}
