//! The body of an HTTP message, which is disposed with it however it was attached.

use restitch_ir::{ExprId, ExprKind};

use super::{Semantics, Target};
use crate::Class;

const CONTENT: &str = "System.Net.Http.HttpContent";

impl Semantics<'_> {
    /// A stream or content that the member was lent, and may have put in a message of `class`.
    pub fn lent_body(&self, class: Class) -> Option<ExprId> {
        let (project, file) = (self.project, self.file);
        let is_message = project.is_a(class, "System.Net.Http.HttpRequestMessage")
            || project.is_a(class, CONTENT) && project.needs_closing(class);
        let body = file[self.member.index].body.filter(|_| is_message)?;
        file.exprs_in(body).into_iter().find(|&expr| {
            let is_lent = match file[expr].kind {
                ExprKind::Local(local) => {
                    file[file[local].method].params.iter().any(|param| param.local == local)
                }
                _ => matches!(self.target(expr), Target::Field(_)),
            };
            let class = self.class_of(expr);
            is_lent && (project.is_a(class, "System.IO.Stream") || project.is_a(class, CONTENT))
        })
    }
}
