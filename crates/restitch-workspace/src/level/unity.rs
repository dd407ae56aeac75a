use std::path::Path;

use restitch_core::LanguageLevel;

use crate::layout::{UNITY_VERSION, read_text};

/// The level of the Unity editor that `folder` is a project of.
pub(super) fn level_in(folder: &Path) -> Option<LanguageLevel> {
    let text = read_text(&folder.join(UNITY_VERSION))?;
    let editor = text.lines().find_map(|line| line.strip_prefix("m_EditorVersion:"))?;
    let mut numbers = editor.trim().split('.').map(|number| number.parse::<u32>().ok());
    let (version, runtime) = match (numbers.next()??, numbers.next()??) {
        editor if editor >= (2021, 2) => (9, 3),
        editor if editor >= (2020, 2) => (8, 0),
        editor if editor >= (2018, 3) => (7, 0),
        _ => (4, 0),
    };
    Some(LanguageLevel {
        version: Some(version),
        runtime: Some(runtime),
        ..LanguageLevel::default()
    })
}
