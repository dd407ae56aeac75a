//! Posting a review, and telling what became of that.

use std::{io, thread};

use anyhow::{Context, Result};
use restitch_core::count;
use restitch_forge::{Outcome as Delivery, PostOptions, PullRequest, Review, log};

use crate::console::Console;

/// Posts `review`. What cannot be posted goes to the job's log and summary.
pub(crate) fn deliver(
    request: &PullRequest,
    review: &Review,
    open_requests: bool,
    console: &Console,
) -> Result<()> {
    let wait = |time: std::time::Duration| {
        console
            .progress(&format!("asking the service again in {:.0} s", time.as_secs_f64().ceil()));
        thread::sleep(time);
    };
    // On stderr, which runners read too, so that stdout stays a diff or JSON.
    let annotate = || log::annotate(&request.runner, review, &mut io::stderr());
    match restitch_forge::post(request, review, &PostOptions { open_requests, wait: &wait }) {
        Ok(Delivery::Posted(posted)) => {
            posted.warnings.iter().for_each(|warning| console.warn(warning));
            let (comments, fixed) = (count(posted.comments, "new comment"), posted.marked_fixed);
            let opened =
                open_requests.then(|| format!(", {} opened", count(posted.opened, "pull request")));
            console.note(&format!(
                "{request}: {comments}, {fixed} marked fixed{}.",
                opened.unwrap_or_default()
            ));
            posted
                .open_failure
                .map_or(Ok(()), Err)
                .context("cannot open the patches as pull requests")
        }
        Ok(Delivery::Outdated { head }) => {
            console.warn(&format!("nothing was posted: {request} has moved on to {head}"));
            Ok(())
        }
        Ok(Delivery::ReadOnly(cause)) => {
            console.warn(&format!("the review is in this job's log, not on {request}: {cause}"));
            annotate().context("cannot write the job's summary")
        }
        Err(error) => {
            // The cause of the failed post matters more than that of a failed annotation.
            annotate().ok();
            Err(error).with_context(|| format!("cannot post on {request}"))
        }
    }
}
