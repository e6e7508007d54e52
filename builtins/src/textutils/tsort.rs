//! `tsort`: order items so that each comes before those that follow from it.

use std::collections::{BTreeMap, VecDeque};

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Metering, Process, Result, Spec, Status, Stop};

use super::inputs::{at_most, failure};

pub const SPEC: Spec = Spec::new("tsort", "sort pairs of items topologically").operands("[FILE]");

/// Items are numbered in the order of their names, which is how GNU tsort breaks ties.
struct Graph {
    successors: Vec<Vec<usize>>,
    predecessor_counts: Vec<usize>,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    at_most(&args, 1)?;
    let name = args.operands_or_stdin()[0];
    let mut text = p.read_file(name).await.map_err(failure(name))?;
    let tokens =
        || text.bytes.split(|byte| matches!(byte, b' ' | b'\t' | b'\n')).filter(|token| !token.is_empty());
    let mut numbers = BTreeMap::new();
    for token in tokens() {
        text.charge.grow(if numbers.insert(token, 0).is_none() { 160 } else { 8 })?;
        p.work(8).await;
    }
    numbers.values_mut().enumerate().for_each(|(index, number)| *number = index);
    let items: Vec<&[u8]> = numbers.keys().copied().collect();
    let mut graph =
        Graph { successors: vec![Vec::new(); items.len()], predecessor_counts: vec![0; items.len()] };
    let mut sequence = tokens();
    while let Some(first) = sequence.next() {
        let second =
            sequence.next().ok_or_else(|| failure(name)("input contains an odd number of tokens"))?;
        if first != second {
            graph.successors[numbers[first]].push(numbers[second]);
            graph.predecessor_counts[numbers[second]] += 1;
        }
        p.work(8).await;
    }

    let (mut status, mut printed) = (Status::SUCCESS, vec![false; items.len()]);
    loop {
        let is_ready = |item: &usize| !printed[*item] && graph.predecessor_counts[*item] == 0;
        let mut ready: VecDeque<usize> = (0..items.len()).filter(is_ready).collect();
        while let Some(item) = ready.pop_front() {
            printed[item] = true;
            p.write(&[items[item], b"\n"].concat()).await?;
            for successor in std::mem::take(&mut graph.successors[item]).into_iter().rev() {
                graph.predecessor_counts[successor] -= 1;
                ready.extend((graph.predecessor_counts[successor] == 0).then_some(successor));
            }
        }
        let Some(cycle) = graph.break_cycle(p.meter())? else { return Ok(status) };
        status = p.complain(quote::if_needed(name), "input contains a loop:").await;
        for item in cycle {
            p.warn(items[item].as_bytes()).await;
        }
    }
}

impl Graph {
    /// Walks backwards from the first item that is left, each time to the next predecessor in name order, until it
    /// meets its own path. Removes the edge that closed the cycle, and gives the cycle.
    fn break_cycle(&mut self, meter: &dyn Metering) -> Result<Option<Vec<usize>>, Stop> {
        let count = self.successors.len();
        meter.spend(count)?;
        let Some(mut latest) = (0..count).find(|item| self.predecessor_counts[*item] > 0) else {
            return Ok(None);
        };
        let (mut path, mut on_path, mut item) = (vec![latest], vec![false; count], latest);
        loop {
            item = (item + 1) % count;
            meter.spend(1 + self.successors[item].len() / 8)?;
            let Some(edge) = self.successors[item].iter().rposition(|successor| *successor == latest) else {
                continue;
            };
            if on_path[item] {
                self.successors[item].remove(edge);
                self.predecessor_counts[latest] -= 1;
                let start = path.iter().rposition(|visited| *visited == item).unwrap_or(0);
                return Ok(Some(path[start..].iter().rev().copied().collect()));
            }
            (on_path[item], latest) = (true, item);
            path.push(item);
        }
    }
}
