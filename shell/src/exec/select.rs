//! The `select` loop and its menu.

use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_kernel::Status;

use super::compound::catch_loop;
use super::{Lookup, Position};
use crate::shell::Shell;
use crate::state::{Run, parse_number};
use crate::syntax::ast::{Command, For};

/// Lays out the numbered choices in as many columns as fit in `screen` characters, filling each column
/// downwards. Choices that would all fit in one row are put in one column instead, as in bash.
fn menu(choices: &[Vec<u8>], screen: usize) -> Vec<u8> {
    let digits = |number: usize| number.to_string().len();
    let width =
        choices.iter().map(|choice| choice.chars().count()).max().unwrap_or(0) + digits(choices.len()) + 4;
    let rows = match choices.len().div_ceil((screen / width).max(1)) {
        1 => choices.len(),
        rows => rows,
    };
    let mut text = Vec::new();
    for row in 0..rows {
        let mut column = 0;
        for (across, index) in (row..choices.len()).step_by(rows).enumerate() {
            while column < across * width {
                let tab = across * width / 8 > column / 8;
                text.push(if tab { b'\t' } else { b' ' });
                column += if tab { 8 - column % 8 } else { 1 };
            }
            let label = format!("{:1$}) ", index + 1, digits(if across == 0 { rows } else { choices.len() }));
            column += label.len() + choices[index].chars().count();
            text.extend([label.as_bytes(), &choices[index]].concat());
        }
        text.push(b'\n');
    }
    text
}

impl Shell {
    pub(super) async fn run_select(&mut self, command: &Arc<Command>, each: &For) -> Run {
        self.trace_heading(command).await?;
        self.begin_command(command).await?;
        let choices = self.expand_words(&each.words).await?;
        let (mut status, mut show_menu) = (Status::SUCCESS, true);
        while !choices.done.is_empty() {
            if show_menu {
                let screen = self.setting("COLUMNS").and_then(parse_number).filter(|&columns| columns > 0);
                self.print_to(2, menu(&choices.done, screen.unwrap_or(80).min(10_000) as usize));
            }
            self.print_to(2, self.setting("PS3").unwrap_or(b"#? ").to_vec());
            if !self.dispatch(vec![b"read".to_vec()], Lookup::Builtins, Position::Inner).await?.is_success() {
                self.println("");
                return Ok(Status::FAILURE);
            }
            let reply = self.setting("REPLY").unwrap_or_default();
            show_menu = reply.is_empty();
            if show_menu {
                continue;
            }
            let chosen = parse_number(reply)
                .and_then(|number| choices.done.get(usize::try_from(number).ok()?.checked_sub(1)?));
            if !self.assign_name(&each.name, chosen.cloned().unwrap_or_default()).await? {
                return Ok(Status::FAILURE);
            }
            if !catch_loop(self.run_list(&each.body, Position::Inner).await)?.should_continue(&mut status) {
                break;
            }
            show_menu = self.setting("REPLY").is_none_or(<[u8]>::is_empty);
        }
        Ok(status)
    }
}
