//! Whether code that cannot be seen into can come back into the project, and to where.

use restitch_analysis::{Class, Fact, Role};
use restitch_core::TextRange;
use restitch_ir::{ExprKind, MethodKind, Modifiers, Node};

use crate::data_race::Scene;
use crate::site::{Proof, Site, prove};

/// The code at `range` in the file of the race does not lead to `target`: neither by calls, nor
/// through a lambda, a method reference or an override that the project hands out.
pub(super) fn is_not_run_by(scene: &Scene, target: &Site, range: TextRange) -> Proof {
    let start = (target.method.file, target.expr);
    target.up_the_stack(&|site| {
        let is_inside = site.method.file == scene.site.method.file
            && range.overlaps(site.file.range(site.expr));
        let is_called = (site.method.file, site.expr) == start
            || matches!(site.file[site.expr].kind, ExprKind::Call(_));
        prove(
            !is_inside && is_called && !may_be_called_back(site),
            format!("the code in between may come back to change `{}`", scene.name()),
        )
    })
}

fn may_be_called_back(site: &Site) -> bool {
    let (project, file) = (site.project, site.file);
    let is_kept_lambda = |node| match node {
        Node::Expr(expr) if matches!(file[expr].kind, ExprKind::Lambda(_)) => {
            let user = site.parent_expr(expr).and_then(|it| site.semantics.library_member(it));
            !user.is_some_and(|it| it.has(Fact::Spawns) || it.has(Fact::Parallel))
        }
        _ => false,
    };
    let (member, owner) = (&file[site.semantics.member.index], site.semantics.owner);
    let object = site.semantics.basics().object;
    let is_own = |&class: &Class| matches!(class, Class::Project(_)) || class == object;
    let may_override = !member.modifiers.has(Modifiers::STATIC | Modifiers::PRIVATE)
        && (!project.lineage(Class::Project(owner)).iter().all(is_own)
            || project.library().suggests(file.language(), Role::Descriptive, &member.name));
    member.kind != MethodKind::Method
        || may_override
        || site.parents.ancestors(site.expr).any(is_kept_lambda)
}
