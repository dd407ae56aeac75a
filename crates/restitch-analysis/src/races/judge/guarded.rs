//! State that a lock guards, and the accesses that do not hold it as they should.

use restitch_core::Language;
use restitch_ir::{Literal, Modifiers, Node, StmtKind};

use super::RaceKind;
use super::case::{Case, Nature, Suspect, stored_literal};
use crate::races::body::Source;
use crate::races::unit::Thread;
use crate::races::{Access, Body, Cause, Held, Holder, Mode, Op, State, Use, words};
use crate::{Class, MethodId};

impl Case<'_> {
    pub(super) fn strays(&self, guard: Held, all: &[Case]) -> Vec<Suspect<'_>> {
        let guarded = || self.uses.iter().filter(move |it| it.holds(guard.lock));
        let is_declared = self.unit.declared_guard(self.state).is_some();
        let mut found = Vec::new();
        for culprit in self.uses.iter().filter(|it| self.is_accountable(it)) {
            if culprit.holds(guard.lock) {
                found.extend(self.write_under_read_lock(culprit));
                continue;
            }
            if !is_declared && !self.has_free_callers(culprit) {
                continue;
            }
            let rivals = guarded().filter(|it| {
                self.conflict(culprit, it) && (is_declared || self.is_firm(it, guard))
            });
            let other = rivals.min_by_key(|it| (it.context.is_lifecycle, !self.is_write(it)));
            let kind = match (self.is_plain(culprit), other) {
                (true, _) if is_declared => Some(RaceKind::Unguarded),
                (true, Some(other)) => self.plain_stray(guard, culprit, other, all),
                (false, Some(other)) => self.volatile_stray(culprit, other, all),
                (_, None) => None,
            };
            let kind = kind.map(|kind| match culprit.held.last() {
                Some(held) if kind == RaceKind::Unguarded => RaceKind::WrongLock(held.lock),
                _ => kind,
            });
            found.extend(kind.map(|kind| Suspect { kind, culprit, other }));
        }
        found
    }

    /// Subclasses, the rest of an assembly and event sources follow protocols that cannot be seen here.
    fn has_free_callers(&self, used: &Use) -> bool {
        let entry = &self.project[used.context.entry];
        let is_in_package = self.file(used).language() == Language::Java
            && !entry.modifiers.has(Modifiers::PROTECTED);
        entry.modifiers.has(Modifiers::PUBLIC)
            || is_in_package
            || matches!(used.context.thread, Thread::Started(_))
    }

    /// Whether an access shows that the lock is meant for it, and is not just held further up.
    fn is_firm(&self, used: &Use, guard: Held) -> bool {
        let name = |method: MethodId| self.project[method].name;
        let is_own =
            used.access.held.iter().chain(&used.body.assumed).any(|it| it.lock == guard.lock);
        let is_compound = used.access.op == Op::Update
            || used.access.contents && self.is_write(used)
            || used.body.origin_of(used.access).is_some();
        let is_near =
            self.unit.calls_to(used.context).next().is_some_and(|(caller, ..)| {
                caller.takings.iter().any(|it| it.held.lock == guard.lock)
            });
        let prepares = [used.body.method, used.context.entry]
            .into_iter()
            .any(|it| words::is_preparation(&name(it)));
        // Locking an object guards neither the variable that holds it, nor a relative's fields.
        let is_relative = matches!(guard.lock.holder, Holder::Field(field)
    if self.state == State::Field(field) && !used.access.contents && !used.access.is_write()
        || self.project.field_type(field).class == Class::Project(self.project.owner_of_field(field)));
        used.held.iter().all(|held| held.lock.is_known())
            && !words::is_descriptive(&name(used.context.entry))
            && !words::is_descriptive(&name(used.body.method))
            && !is_relative
            && match is_own {
                true => !prepares || is_compound || self.initialises(used),
                false => is_near && is_compound && !prepares,
            }
    }

    fn write_under_read_lock<'b>(&'b self, culprit: &'b Use<'b>) -> Option<Suspect<'b>> {
        if !self.is_write(culprit) || !self.is_plain(culprit) {
            return None;
        }
        let shares_lock = |it: &Use| culprit.held.iter().any(|held| it.holds(held.lock));
        let rivals = self.uses.iter().filter(|it| shares_lock(it) && self.conflict(culprit, it));
        let other = rivals.min_by_key(|it| it.body.method == culprit.body.method)?;
        let other = (other.body.method != culprit.body.method).then_some(other);
        Some(Suspect { kind: RaceKind::ReadLock, culprit, other })
    }

    fn plain_stray(
        &self,
        guard: Held,
        culprit: &Use,
        other: &Use,
        all: &[Case],
    ) -> Option<RaceKind> {
        if self.is_write(culprit) {
            let kind = if self.is_lazy(culprit) { RaceKind::LazyInit } else { RaceKind::Unguarded };
            return self.is_stray_write(guard, culprit, other).then_some(kind);
        }
        if self.is_set_once(culprit.access.contents, all) {
            return self.is_unsafe_first_check(culprit).then_some(RaceKind::DoubleCheck);
        }
        let is_harmful = !self.is_deliberate(guard, culprit) && !self.is_merely_stale(culprit, all);
        (is_harmful && self.is_stray_read(guard, culprit, other)).then_some(RaceKind::Unguarded)
    }

    fn is_stray_write(&self, guard: Held, culprit: &Use, other: &Use) -> bool {
        if other.context.is_lifecycle {
            return false;
        }
        // Setters configure an object before it is shared, unless the class locks just for this.
        if self.is_setter(culprit) {
            return self.is_locked_for_itself(guard);
        }
        if self.is_write(other) {
            // Where nothing reads under the lock, it protects no step that a lone store could spoil.
            let is_lone = culprit.access.op == Op::Store
                && !culprit.access.contents
                && culprit
                    .body
                    .test_of(culprit.access)
                    .or(culprit.body.origin_of(culprit.access))
                    .is_none();
            let is_relied_on =
                self.uses.iter().any(|it| it.holds(guard.lock) && !it.access.is_write());
            return (!is_lone || is_relied_on) && self.is_mostly_guarded(guard);
        }
        // It is only read under the lock, which may well be there for something else.
        if !self.is_dedicated(other) {
            return false;
        }
        let is_elsewhere = |it: &&Use| it.body.method != culprit.body.method;
        self.uses
            .iter()
            .filter(is_elsewhere)
            .filter(|it| !it.holds(guard.lock))
            .all(|it| self.is_write(it) || !self.is_accountable(it))
    }

    fn is_stray_read(&self, guard: Held, culprit: &Use, other: &Use) -> bool {
        let rivals = self.writes().filter(|it| it.access.contents == culprit.access.contents);
        let mut working = rivals.filter(|it| !it.context.is_lifecycle);
        let is_configuration = |it: &Use| {
            self.is_setter(it)
                && it.access.op == Op::Store
                && !it.access.contents
                && !self.is_primitive()
        };
        // The thread that does all the writing may read as it likes.
        let is_own_thread = |it: &Use| {
            it.context.thread.start(Cause::OneThread).is_some()
                && it.context.thread == culprit.context.thread
        };
        !other.context.is_lifecycle
            && !working.clone().all(is_own_thread)
            && !working.clone().all(is_configuration)
            && working.all(|it| {
                !it.held.is_empty() || !self.is_setter(it) || self.is_locked_for_itself(guard)
            })
            && self.is_mostly_guarded(guard)
    }

    /// A quick look that is repeated under the lock, or one at what the method has just stored there.
    fn is_deliberate(&self, guard: Held, read: &Use) -> bool {
        let file = self.file(read);
        let locked = read.body.accesses.iter().filter(|it| {
            it.is_same_place(read.access) && it.held.iter().any(|held| held.lock == guard.lock)
        });
        let is_later = |it: &Access| file.range(it.expr).start > file.range(read.access.expr).start;
        let is_operand = |it: &Access| {
            locked.clone().any(|write| {
                write.is_write() && file.range(write.action).contains(file.range(it.expr))
            })
        };
        let is_rechecked =
            locked.clone().any(|it| !it.is_write() && is_later(it) && !is_operand(it));
        let is_stored =
            locked.clone().any(|it| it.op == Op::Store && !it.contents && !is_later(it));
        let is_published_safely =
            file.language() == Language::CSharp || self.nature == Nature::Value;
        // A method that takes the lock for other things has had its fast path thought about.
        let takes_guard = |body: &Body| body.takings.iter().any(|it| it.held.lock == guard.lock);
        let is_fast_path = (takes_guard(read.body)
            || self.unit.calls_to(read.context).any(|it| takes_guard(it.0)))
            && !locked.clone().any(Access::is_write)
            && self.writes().all(|it| it.access.op == Op::Store && !it.access.contents);
        is_stored || is_fast_path || is_rechecked && is_published_safely && !read.access.contents
    }

    /// In .NET, a variable that is only ever replaced whole gives an old value at worst. That is
    /// harmless unless the value must match another, or is used after a test for null.
    fn is_merely_stale(&self, read: &Use, all: &[Case]) -> bool {
        let file = self.file(read);
        let reads_here = |case: &Case| {
            case.uses
                .iter()
                .filter(|it| it.held.is_empty() && std::ptr::eq(it.context, read.context))
                .count()
        };
        let is_paired = |write: &Use| {
            all.iter().filter(|case| case.state != self.state && reads_here(case) > 0).any(|case| {
                case.writes()
                    .any(|it| it.body.method == write.body.method && !it.access.held.is_empty())
            })
        };
        let matters = |write: &Use| {
            write.body.origin_of(write.access).is_some()
                || is_paired(write)
                || write
                    .body
                    .accesses
                    .iter()
                    .filter(|it| {
                        it.is_same_place(write.access)
                            && it.is_write()
                            && it.tests == write.access.tests
                    })
                    .count()
                    > 1
                || reads_here(self) > 1
                    && stored_literal(self.file(write), write.access) == Some(Literal::Null)
        };
        file.language() == Language::CSharp
            && !read.access.contents
            && !self.writes().any(|it| !it.access.contents && !it.held.is_empty() && matters(it))
    }

    /// A volatile or atomic value needs the lock only for what takes several steps.
    fn volatile_stray(&self, culprit: &Use, other: &Use, all: &[Case]) -> Option<RaceKind> {
        if culprit.access.contents || culprit.access.atomic || !self.is_write(other) {
            return None;
        }
        if other.context.is_lifecycle || !culprit.held.is_empty() {
            return None;
        }
        if self.is_lazy(culprit) {
            // A value, or an object that the method itself may also make under the lock, can be made twice.
            let is_unique =
                self.nature != Nature::Value && other.body.method != culprit.body.method;
            return is_unique.then_some(RaceKind::LazyInit);
        }
        let is_torn = !culprit.access.is_write()
            && all.iter().any(|case| case.state != self.state && self.is_torn_with(case, culprit));
        is_torn.then_some(RaceKind::Unguarded)
    }

    /// Whether one result is computed from this and `other`, which change together under the lock.
    fn is_torn_with(&self, other: &Case, read: &Use) -> bool {
        let file = self.file(read);
        let is_update = |it: &&Use| it.access.op == Op::Update && !it.held.is_empty();
        let in_one_result = |second: &Use| {
            let both = file.range(read.access.expr).cover(file.range(second.access.expr));
            file.stmts.iter().any(|(id, stmt)| {
                matches!(stmt.kind, StmtKind::Return(_))
                    && file.range(Node::Stmt(id)).contains(both)
            })
        };
        other.guard == self.guard
            && self.uses.iter().filter(is_update).any(|ours| {
                other.uses.iter().filter(is_update).any(|it| it.body.method == ours.body.method)
            })
            && other.uses.iter().any(|it| it.body.method == read.body.method && in_one_result(it))
    }

    pub(super) fn is_lazy(&self, write: &Use) -> bool {
        self.initialises(write) && !self.is_primitive()
    }

    /// Whether the lock is held in at least a third of the methods that use the state.
    fn is_mostly_guarded(&self, guard: Held) -> bool {
        let methods = |is_guarded: bool| {
            let uses = self.uses.iter().filter(|it| it.holds(guard.lock) == is_guarded);
            let counted = uses.filter(|it| is_guarded || self.is_accountable(it));
            let mut methods: Vec<_> = counted.map(|it| it.body.method).collect();
            methods.dedup();
            methods.len()
        };
        methods(true) * 2 >= methods(false)
    }

    /// Whether the lock is held for the sake of this state, and not just while it is used.
    fn is_locked_for_itself(&self, guard: Held) -> bool {
        self.uses.iter().filter(|it| it.holds(guard.lock) && self.is_firm(it, guard)).any(|it| {
            let is_getter = self.is_dedicated(it) && !it.body.accesses.iter().any(Access::is_write);
            it.access.op == Op::Update
                || self.is_primitive() && it.body.origin_of(it.access).is_some()
                || is_getter
        })
    }

    /// Its method takes the lock, and touches no other state.
    fn is_dedicated(&self, used: &Use) -> bool {
        let is_own = |it: &Access| it.state == self.state || it.held.is_empty();
        !used.access.held.is_empty()
            && used.body.accesses.iter().all(is_own)
            && !self.initialises(used)
    }

    /// Whether all writes belong to an initialisation that a test lets happen only once.
    fn is_set_once(&self, contents: bool, all: &[Case]) -> bool {
        let is_latch = |state: State| {
            let case = all.iter().find(|case| case.state == state);
            case.is_some_and(|case| {
                let stores = case.writes().filter(|it| !it.access.contents);
                let mut working = stores.filter(|it| !it.context.is_lifecycle).peekable();
                working.peek().is_some() && working.all(|it| case.initialises(it))
            })
        };
        let mut writes = self.writes().filter(|it| it.access.contents == contents);
        writes.all(|it| {
            let own = it.body.reads(&it.access.tests).map(|read| read.state);
            it.context.is_lifecycle || own.chain(it.context.tested.iter().copied()).any(is_latch)
        })
    }

    /// .NET orders the stores of an initialisation before the one that publishes it; Java does not.
    fn is_unsafe_first_check(&self, read: &Use) -> bool {
        let file = self.file(read);
        let is_first_check = |write: &Use| {
            write.body.method == read.body.method
                && write.body.reads(&write.access.tests).any(|it| std::ptr::eq(it, read.access))
        };
        file.language() == Language::Java
            && (self.nature != Nature::Value || self.is_boolean())
            && self.writes().any(|it| self.initialises(it) && is_first_check(it))
    }

    /// The variable that an unlocked first check reads is set before the rest is filled in.
    pub(super) fn early_publication(&self) -> Option<Suspect<'_>> {
        let stores = self.writes().filter(|it| self.initialises(it) && !it.access.held.is_empty());
        stores.into_iter().find_map(|store| {
            let is_first_check = |it: &&Use| {
                it.held.is_empty()
                    && store
                        .body
                        .reads(&store.access.tests)
                        .any(|read| std::ptr::eq(read, it.access))
            };
            let culprit = self.uses.iter().find(is_first_check)?;
            let kind = RaceKind::EarlyPublication;
            self.is_filled_after(store).then_some(Suspect { kind, culprit, other: Some(store) })
        })
    }

    /// Whether the same branch, under the same lock, goes on to change what `store` publishes.
    fn is_filled_after(&self, store: &Use) -> bool {
        let (body, file) = (store.body, self.file(store));
        let around = file.stmts.iter().filter(|(_, it)| {
            matches!(it.kind, StmtKind::Block(_))
                && it.range.contains(file.range(store.access.action))
        });
        let block =
            around.map(|(_, it)| it.range).min_by_key(|range| range.len()).unwrap_or_default();
        let follows = |expr, held: &[Held], tests: &[Source]| {
            block.contains(file.range(expr))
                && file.range(expr).start >= file.range(store.access.action).end
                && held == store.access.held
                && store.access.tests.iter().all(|test| tests.contains(test))
        };
        let fills = |it: &Access| {
            it.is_write()
                && if self.is_boolean() {
                    it.state != self.state
                        && self.unit.uses_of(it.state).iter().any(|it| it.held.is_empty())
                } else {
                    it.state == self.state && it.contents
                }
        };
        let mut calls = body
            .edges
            .iter()
            .filter(|it| it.is_own_call() && follows(it.expr, &it.held, &it.tests));
        body.accesses.iter().any(|it| fills(it) && follows(it.expr, &it.held, &it.tests))
            || calls.any(|call| {
                body.reads(&call.inputs).any(|it| it.state == self.state)
                    || self.unit.body(call.callee).is_some_and(|it| it.accesses.iter().any(fills))
            })
    }

    /// Static state that is changed, step by step, under nothing but the lock of an instance.
    pub(super) fn instance_lock(&self) -> Option<Suspect<'_>> {
        if !self.has(Modifiers::STATIC) || self.guard.is_some() || self.is_boolean() {
            return None;
        }
        let culprit = self.writes().find(|it| {
            let is_compound = it.access.op == Op::Update
                || it.access.contents
                || it.body.origin_of(it.access).or(it.body.test_of(it.access)).is_some();
            let is_exposed = self.is_plain(it) || !it.access.contents && !it.access.atomic;
            let is_locked = it.access.held.iter().any(|held| held.mode == Mode::Write);
            is_compound && is_exposed && is_locked && self.is_accountable(it)
        })?;
        Some(Suspect { kind: RaceKind::InstanceLock, culprit, other: None })
    }
}
