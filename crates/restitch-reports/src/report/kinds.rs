use std::collections::BTreeMap;

use restitch_core::Kind;

use super::Reported;

/// Which kind of finding each outside rule reports.
#[derive(Debug, Clone)]
pub struct RuleKinds {
    /// Later tables override earlier ones.
    tables: Vec<Vec<(String, Kind)>>,
}

impl RuleKinds {
    pub fn builtin() -> Self {
        let table = toml::from_str(include_str!("kinds.toml")).expect("kinds.toml is valid");
        Self { tables: Vec::new() }.extended(&table)
    }

    /// Adds rule ids, in which `*` stands for any text. They override those that are known.
    pub fn extended(mut self, patterns: &BTreeMap<Kind, Vec<String>>) -> Self {
        let pairs = patterns
            .iter()
            .flat_map(|(&kind, ids)| ids.iter().map(move |pattern| (pattern.clone(), kind)));
        self.tables.push(pairs.collect());
        self
    }

    pub fn kind_of(&self, result: &Reported) -> Kind {
        let listed = self.tables.iter().rev().find_map(|table| {
            let matching = table.iter().filter(|(pattern, _)| describes(pattern, result));
            matching.max_by_key(|(pattern, _)| pattern.replace('*', "").len())
        });
        let is_performance = |category: &String| category.eq_ignore_ascii_case("performance");
        match listed {
            Some(&(_, kind)) => kind,
            None if result.categories.iter().any(is_performance) => Kind::Perf,
            None => Kind::Other,
        }
    }
}

fn describes(pattern: &str, result: &Reported) -> bool {
    let unqualified = result.rule.rsplit(':').next().unwrap_or_default();
    let is_id = |pattern| matches(pattern, &result.rule) || matches(pattern, unqualified);
    let with_message = |(id, message)| is_id(id) && matches(message, &result.message);
    is_id(pattern) || pattern.split_once(' ').is_some_and(with_message)
}

fn matches(pattern: &str, id: &str) -> bool {
    let Some((prefix, later)) = pattern.split_once('*') else {
        return pattern == id;
    };
    let (middle, suffix) = later.rsplit_once('*').unwrap_or(("", later));
    let between = id.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(kinds: &RuleKinds, rule: &str, category: &str) -> Kind {
        let categories = vec![category.to_owned()];
        kinds.kind_of(&Reported { rule: rule.to_owned(), categories, ..Reported::default() })
    }

    #[test]
    fn known_rules_categories_and_the_rest() {
        let kinds = RuleKinds::builtin();
        for (rule, category, expected) in [
            ("NULLPTR_DEREFERENCE_IN_NULLSAFE_CLASS", "", Kind::Null),
            ("cs/dereferenced-value-may-be-null", "", Kind::Null),
            ("OS_OPEN_STREAM_EXCEPTION_PATH", "BAD_PRACTICE", Kind::Leak),
            ("java/inefficient-key-set-iterator", "", Kind::Perf),
            ("DM_GC", "PERFORMANCE", Kind::Perf),
            ("CA1816", "Usage", Kind::Other),
            ("NP_BOOLEAN_RETURN_NULL", "BAD_PRACTICE", Kind::Other),
            ("java:S2095", "", Kind::Leak),
            ("S2259", "", Kind::Null),
            ("findbugs:OS_OPEN_STREAM", "", Kind::Leak),
            ("java:S22590", "", Kind::Other),
            ("java/unsafe-double-checked-locking-init-order", "", Kind::Race),
            ("DEADLOCK", "", Kind::Other),
            ("MEMORY_LEAK", "", Kind::Other),
        ] {
            assert_eq!(kind(&kinds, rule, category), expected, "{rule}");
        }
    }

    #[test]
    fn a_rule_of_many_faults_is_told_by_its_message() {
        let kind = |message: &str| {
            let (rule, message) = ("DataFlowIssue".to_owned(), message.to_owned());
            RuleKinds::builtin().kind_of(&Reported { rule, message, ..Reported::default() })
        };
        assert_eq!(kind("Unboxing of 'n' may produce 'NullPointerException'"), Kind::Null);
        assert_eq!(kind("Casting 'n' to 'String' will produce 'ClassCastException'"), Kind::Other);
    }

    #[test]
    fn a_users_table_adds_and_overrides() {
        let table = toml::from_str("leak = ['acme.*.unclosed-*']\nother = ['CA*']").unwrap();
        let kinds = RuleKinds::builtin().extended(&table);
        assert_eq!(kind(&kinds, "acme.java.unclosed-cursor", ""), Kind::Leak);
        assert_eq!(kind(&kinds, "acme.java.eqeq", ""), Kind::Other);
        assert_eq!(kind(&kinds, "CA1062", ""), Kind::Other);
        assert_eq!(kind(&kinds, "CS8602", ""), Kind::Null);
    }
}
