//! `tr`: translate, squeeze or delete bytes.

mod set;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Opt, Parsing, Process, Result, Spec, Status};

use self::set::{Class, Element, Set};

pub const SPEC: Spec = Spec::new("tr", "translate, squeeze or delete bytes")
    .operands("SET1 [SET2]")
    .options(&[
        Opt::flag("cC", "complement", "use the bytes that are not in SET1"),
        Opt::flag("d", "delete", "delete the bytes of SET1"),
        Opt::flag("s", "squeeze-repeats", "write one byte for a run of one that is in the last set"),
        Opt::flag("t", "truncate-set1", "first cut SET1 to the length of SET2"),
    ])
    .notes("A set holds bytes, escapes such as \\n and \\101, ranges, [:class:], [=c=], [c*] and [c*N].")
    .parsing(Parsing::OptionsFirst);

type ByteMap<T> = [T; 256];

struct Plan {
    deleted: Option<ByteMap<bool>>,
    translation: Option<ByteMap<u8>>,
    squeezed: Option<ByteMap<bool>>,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    check_operands(&args)?;
    let mut warnings = Vec::new();
    let sets: Result<Vec<Set>, _> =
        args.operands.iter().map(|text| Set::parse(text, &mut warnings, p.meter())).collect();
    for warning in warnings {
        p.warn(warning).await;
    }
    let plan = Plan::new(&args, sets?)?;
    let unreadable = |errno| Error::about("read error", errno);
    let mut input = p.stdin().map_err(unreadable)?;
    let mut last = None;
    while let Some(chunk) = input.next_chunk(p).await.map_err(unreadable)? {
        plan.apply(chunk, &mut last, p.out());
        p.drain().await?;
    }
    Ok(Status::SUCCESS)
}

fn check_operands(args: &Args) -> Result<()> {
    let (deletes, squeezes) = (args.has("delete"), args.has("squeeze-repeats"));
    let message = match &args.operands[..] {
        [] => "missing operand".into(),
        [only] if deletes == squeezes => {
            let task = if deletes { "both deleting and squeezing repeats" } else { "translating" };
            format!("missing operand after {}\nTwo strings must be given when {task}.", quote::curly(only))
        }
        [_, extra] if deletes && !squeezes => format!(
            "extra operand {}\nOnly one string may be given when deleting without squeezing repeats.",
            quote::curly(extra)
        ),
        [_, second, third, ..] => {
            format!("extra operand {}", quote::curly(if deletes && !squeezes { second } else { third }))
        }
        _ => return Ok(()),
    };
    Err(Error::usage(message))
}

impl Plan {
    fn new(args: &Args, mut sets: Vec<Set>) -> Result<Self> {
        let is_fill = |element: &Element| matches!(element, Element::Fill(_));
        let mut first = sets.remove(0);
        let mut second = sets.pop();
        let deletes = args.has("delete");
        let complaint = match second.as_ref().map_or(0, |second| second.count(is_fill)) {
            _ if first.count(is_fill) > 0 => "the [c*] repeat construct may not appear in string1",
            2.. => "only one [c*] repeat construct may appear in string2",
            1 if deletes => "the [c*] construct may appear in string2 only when translating",
            _ => "",
        };
        if !complaint.is_empty() {
            return Err(Error::new(complaint));
        }
        let has_class = first.count(|element| matches!(element, Element::Class(_))) > 0;
        let complemented = args.has("complement").then_some(has_class);
        if complemented.is_some() {
            first = first.complement();
        }
        let translation = match &mut second {
            Some(second) if !deletes => {
                align(&first, second, complemented, args.has("truncate-set1")).map_err(Error::new)?;
                Some(translation(&first, second))
            }
            _ => None,
        };
        Ok(Self {
            deleted: deletes.then(|| first.members()),
            translation,
            squeezed: args.has("squeeze-repeats").then(|| second.as_ref().unwrap_or(&first).members()),
        })
    }

    /// `last` is the byte written last, which a run may continue.
    fn apply(&self, chunk: &[u8], last: &mut Option<u8>, out: &mut Vec<u8>) {
        let start = out.len();
        match &self.translation {
            Some(translation) => out.extend(chunk.iter().map(|byte| translation[usize::from(*byte)])),
            None => out.extend_from_slice(chunk),
        }
        if let Some(deleted) = &self.deleted {
            retain_from(out, start, |byte| !deleted[usize::from(byte)]);
        }
        if let Some(squeezed) = &self.squeezed {
            retain_from(out, start, |byte| (last.replace(byte) != Some(byte)) | !squeezed[usize::from(byte)]);
        }
    }
}

fn retain_from(bytes: &mut Vec<u8>, start: usize, mut keeps: impl FnMut(u8) -> bool) {
    let (tail, mut kept) = (&mut bytes[start..], 0);
    for index in 0..tail.len() {
        let byte = tail[index];
        tail[kept] = byte;
        kept += usize::from(keeps(byte));
    }
    bytes.truncate(start + kept);
}

/// Makes `second` as long as `first`. `complemented` says whether the set that was complemented had a class.
fn align(
    first: &Set,
    second: &mut Set,
    complemented: Option<bool>,
    truncates: bool,
) -> Result<(), &'static str> {
    if second.count(|element| matches!(element, Element::Equivalent(_))) > 0 {
        return Err("[=c=] expressions may not appear in string2 when translating");
    }
    if second.count(|element| matches!(element, Element::Class(Class::Other(_)))) > 0 {
        return Err(
            "when translating, the only character classes that may appear in\nstring2 are 'upper' and 'lower'",
        );
    }
    let length = first.length();
    let missing = length.saturating_sub(second.length());
    for element in &mut second.0 {
        if let Element::Fill(byte) = *element {
            *element = Element::Repeat(byte, missing);
        }
    }
    let cases = first.case_positions();
    let is_misaligned = |position: &u64| *position <= length && cases.binary_search(position).is_err();
    if complemented.is_none() && second.case_positions().iter().any(is_misaligned) {
        return Err("misaligned [:upper:] and/or [:lower:] construct");
    }
    if second.length() < length && !truncates {
        let last = match second.0.last() {
            Some(Element::Class(_)) => {
                return Err("when translating with string1 longer than string2,\n\
                            the latter string must not end with a character class");
            }
            Some(Element::Range(_, last) | Element::Repeat(last, _)) => *last,
            _ => return Err("when not truncating set1, string2 must be non-empty"),
        };
        second.0.push(Element::Repeat(last, missing));
    }
    let targets = || second.members().iter().filter(|member| **member).count();
    if complemented == Some(true) && (targets() != 1 || second.length() != length) {
        return Err("when translating with complemented character classes,\n\
                    string2 must map all characters in the domain to one");
    }
    Ok(())
}

fn translation(first: &Set, second: &Set) -> ByteMap<u8> {
    let mut map = std::array::from_fn(|byte| byte as u8);
    let mut targets = second.runs();
    let (mut target, mut left) = (0, 0);
    for (source, mut count) in first.runs() {
        while count > 0 {
            if left == 0 {
                let Some(run) = targets.next() else { return map };
                (target, left) = run;
            }
            map[usize::from(source)] = target;
            let paired = count.min(left);
            count -= paired;
            left -= paired;
        }
    }
    map
}
