//! What the knowledge base advises for a slow line.

use anyhow::Result;
use restitch_core::Kind;
use restitch_knowledge::speed::{Advisor, Lesson, Method, Vocabulary, bundled_lessons};
use restitch_model::{Hints, Task};

use super::Knowledge;

pub(super) struct SpeedAdvice {
    /// The examples of our own rules, whose gains were measured.
    catalogue: Advisor,
    /// Public history, and the user's.
    mined: Advisor,
}

impl SpeedAdvice {
    pub(super) fn new(knowledge: &Knowledge) -> Result<Self> {
        let lesson = |entry| Lesson::of(entry, Vocabulary::bundled());
        let catalogue = Knowledge::examples().filter(|example| example.kind == Kind::Perf);
        let own = knowledge.own_fixes(Kind::Perf)?.into_iter().filter_map(lesson);
        let bundled = bundled_lessons().filter(|it| !(knowledge.withholds)(&it.project));
        Ok(Self {
            catalogue: Advisor::new(catalogue.filter_map(lesson)),
            mined: Advisor::new(own.chain(bundled)),
        })
    }

    /// With nothing to go by they are empty, and the prompt asks for speed in general.
    pub(super) fn hints(&self, task: &Task) -> Hints {
        let ((code, offset), finding) = (task.site(), task.finding());
        let Some(method) = Method::parse(task.file().language(), code, Vocabulary::bundled())
        else {
            return Hints::default();
        };
        let hot = method.pattern_at(offset).cloned().unwrap_or_default();
        let mut advice = self.catalogue.matching(&method, &hot, &finding.rule);
        advice.extend(self.mined.advise(&method, &hot));
        let callee = finding.hotspot.as_ref().map(|hotspot| hotspot.callee.clone());
        Hints {
            fixes: advice.iter().filter_map(|advice| advice.example).take(1).cloned().collect(),
            instruction: advice
                .first()
                .map(|advice| advice.instruction.clone())
                .unwrap_or_default(),
            hot_call: callee.or(hot.names.last().cloned()),
        }
    }
}
