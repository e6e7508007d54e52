//! `curl --retry`: which endings deserve another try, and when.

use std::time::Duration;

use hermitsh_kernel::Process;

use super::config::Retry;
use super::failure::{CONNECT, Failure, HTTP_ERROR, TIMEOUT, warn};
use super::request::Sends;
use super::transfer::{Session, Transfer};
use crate::net::web;

const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// What curl calls the problem, if it is one that may pass.
fn problem(retry: &Retry, failure: Option<&Failure>, status: u16) -> Option<&'static str> {
    match failure.map(|failure| failure.code) {
        _ if failure.is_some_and(|failure| failure.is_denial) => None,
        Some(6 | TIMEOUT) => Some(": timeout"),
        Some(CONNECT) if retry.when_refused => Some(": connection refused"),
        None | Some(HTTP_ERROR) if matches!(status, 408 | 429 | 500 | 502..=504) => Some(": HTTP error"),
        Some(_) if retry.on_any_error => Some("(retrying all errors)"),
        _ => None,
    }
}

/// Runs a transfer until it needs no other try, or has none left.
pub async fn persist<'a>(
    p: &mut Process,
    session: &mut Session<'_>,
    mut transfer: Transfer<'a>,
) -> (Transfer<'a>, Result<(), Failure>) {
    let (args, retry) = (&session.config.args, &session.config.retry);
    let (first, began) = (transfer.request.clone(), transfer.started);
    // What a pipe gave cannot be sent twice.
    let mut left = if matches!(first.sends, Sends::File(b"-" | b".")) { 0 } else { retry.times };
    let mut backoff = Duration::from_secs(1);
    loop {
        let result = transfer.run(p, session).await;
        if let Err(failure) = &result {
            failure.report(p, args).await;
        }
        let asked =
            transfer.response.as_ref().and_then(|response| web::seconds(response.header("Retry-After")?));
        let asked = asked.unwrap_or_default();
        let in_time =
            retry.within.is_none_or(|most| p.monotonic().saturating_sub(began).saturating_add(asked) < most);
        let problem =
            problem(retry, result.as_ref().err(), transfer.status()).filter(|_| left > 0 && in_time);
        let Some(problem) = problem else { return (transfer, result) };

        let wait = retry.delay.unwrap_or(backoff).max(asked);
        warn(
            p,
            args,
            format!("Problem {problem}. Will retry in {} seconds. {left} retries left.", wait.as_secs()),
        )
        .await;
        let Transfer { mut output, named_in, response, .. } = transfer;
        drop(response);
        p.sleep(wait).await;
        (left, backoff) = (left - 1, LONGEST_WAIT.min(backoff * 2));
        output.close();
        let mut request = first.clone();
        if output.appends {
            request.offset = output.length(p).await;
        }
        transfer = Transfer::new(p, request, output, named_in);
    }
}
