//! The parts of SARIF 2.1.0 that are read. An index of -1 means none.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use crate::report::{Columns, Place, position};

/// Declares objects whose every property may be missing.
macro_rules! objects {
    ($($name:ident { $($field:ident: $ty:ty),* $(,)? })*) => {$(
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        pub(in crate::report) struct $name {
            $(#[serde(deserialize_with = "null_as_default")] pub(super) $field: $ty),*
        }
    )*};
}

objects! {
    Log { runs: Vec<Run> }
    Run {
        tool: Tool,
        invocations: Vec<Invocation>,
        results: Option<Vec<Outcome>>,
        artifacts: Vec<Artifact>,
        original_uri_base_ids: FxHashMap<String, ArtifactLocation>,
        thread_flow_locations: Vec<FlowStep>,
        column_kind: String,
    }
    Invocation {
        execution_successful: Option<bool>,
        tool_execution_notifications: Vec<Notification>,
    }
    Notification { level: String, message: Message }
    Tool { driver: Component, extensions: Vec<Component> }
    Component { name: String, rules: Vec<Rule>, global_message_strings: FxHashMap<String, Message> }
    Rule {
        id: String,
        message_strings: FxHashMap<String, Message>,
        properties: Properties,
        relationships: Vec<Relationship>,
    }
    Relationship { target: RuleReference }
    Properties { category: Value, ruleset: Value, tags: Value }
    Outcome {
        rule_id: Option<String>,
        rule_index: Option<i64>,
        rule: RuleReference,
        kind: Option<String>,
        message: Message,
        locations: Vec<Location>,
        related_locations: Vec<Location>,
        code_flows: Vec<CodeFlow>,
        suppressions: Vec<Suppression>,
        baseline_state: String,
    }
    RuleReference { id: Option<String>, index: Option<i64>, tool_component: ComponentReference }
    ComponentReference { index: Option<i64> }
    Message { text: Option<String>, id: Option<String>, arguments: Vec<String> }
    Suppression { status: Option<String> }
    Location {
        physical_location: PhysicalLocation,
        logical_locations: Vec<LogicalLocation>,
        message: Message,
    }
    PhysicalLocation { artifact_location: ArtifactLocation, region: Region }
    LogicalLocation { name: String, kind: String }
    Artifact { location: ArtifactLocation }
    ArtifactLocation { uri: Option<String>, uri_base_id: Option<String>, index: Option<i64> }
    Region {
        start_line: Option<i64>,
        start_column: Option<i64>,
        end_line: Option<i64>,
        end_column: Option<i64>,
        char_offset: Option<i64>,
        char_length: u32,
        byte_offset: Option<i64>,
        byte_length: u32,
    }
    CodeFlow { thread_flows: Vec<ThreadFlow> }
    ThreadFlow { locations: Vec<FlowStep> }
    FlowStep { location: Option<Location>, index: Option<i64> }
}

fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Rule {
    /// Qodana files a rule under a taxon such as `Java/Performance`.
    pub(super) fn categories(&self) -> Vec<String> {
        let taxa = self.relationships.iter().filter_map(|it| it.target.id.as_deref());
        let names = taxa.flat_map(|taxon| taxon.split('/')).map(str::to_owned);
        self.properties.categories().into_iter().chain(names).collect()
    }
}

impl Properties {
    pub(in crate::report) fn categories(&self) -> Vec<String> {
        let tags = self.tags.as_array().into_iter().flatten();
        let all = [&self.category, &self.ruleset].into_iter().chain(tags);
        all.filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

impl Region {
    pub(in crate::report) fn place(&self, path: String, columns: Columns) -> Place {
        let span = |offset: Option<i64>, length| Some((u32::try_from(offset?).ok()?, length));
        Place {
            path,
            line: position(self.start_line),
            column: position(self.start_column),
            end_line: position(self.end_line),
            end_column: position(self.end_column),
            columns,
            characters: span(self.char_offset, self.char_length),
            bytes: span(self.byte_offset, self.byte_length),
        }
    }
}
