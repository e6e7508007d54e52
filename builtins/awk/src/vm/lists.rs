//! Snapshots of an array, for `for (k in a)`, `asort` and `asorti`, and the orders they can take.

use std::cmp::Ordering;

use bstr::ByteSlice;

use super::{Machine, Result, fatal};
use crate::array::ELEMENT_SIZE;
use crate::array::Key;
use crate::code::{Address, Listing};
use crate::merge::Merge;
use crate::names::Special;
use crate::string::Str;
use crate::value::Value;

pub struct List {
    listing: Listing,
    keys: Vec<Key>,
    /// Empty unless the list is sorted.
    values: Vec<Value>,
    /// `None` keeps the order of `keys`.
    merge: Option<Merge>,
    /// The function that compares, and whether its answer is on the stack.
    comparator: Option<(u32, bool)>,
    taken: usize,
}

impl List {
    /// Where the next item is in `keys` and `values`.
    fn advance(&mut self) -> Option<usize> {
        let rank = Some(self.taken).filter(|&rank| rank < self.keys.len())?;
        self.taken += 1;
        Some(self.merge.as_ref().map_or(rank, |merge| merge.order()[rank]))
    }

    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.keys.len() * size_of::<Key>() + self.values.len() * (size_of::<Value>() + 16)
    }
}

#[derive(Clone, Copy)]
enum Criterion {
    KeyText,
    KeyNumber,
    ValueType,
    ValueText,
    ValueNumber,
}

/// One of gawk's predefined orders, such as `@val_num_desc`, and whether it descends.
fn predefined(name: &[u8]) -> Option<(Criterion, bool)> {
    let (stem, descending) = name
        .strip_suffix(b"_asc")
        .map(|stem| (stem, false))
        .or(name.strip_suffix(b"_desc").map(|stem| (stem, true)))?;
    let criterion = match stem {
        b"@ind_str" => Criterion::KeyText,
        b"@ind_num" => Criterion::KeyNumber,
        b"@val_type" => Criterion::ValueType,
        b"@val_str" => Criterion::ValueText,
        b"@val_num" => Criterion::ValueNumber,
        _ => return None,
    };
    Some((criterion, descending))
}

/// An element as a predefined order sees it. Each member settles the ties of those before it.
struct Rank {
    /// Numbers, then strings, then arrays.
    class: u8,
    number: f64,
    /// In lower case under `IGNORECASE`, and then as it is.
    text: [Str; 2],
    key: Str,
}

impl Rank {
    fn order(&self, other: &Self) -> Ordering {
        let numbers = self.number.partial_cmp(&other.number);
        (self.class.cmp(&other.class))
            .then(numbers.unwrap_or_else(|| self.number.is_nan().cmp(&other.number.is_nan())))
            .then_with(|| self.text[0].cmp(&other.text[0]))
            .then_with(|| self.text[1].cmp(&other.text[1]))
            .then_with(|| self.key.cmp(&other.key))
    }
}

impl Machine<'_> {
    pub(super) fn list(&mut self, listing: Listing) -> Result<()> {
        let order = self.pop_order(listing)?;
        let function = if listing == Listing::SortKeys { "asorti" } else { "asort" };
        let array = self.array_argument(self.stack.len() - 1, function, "first")?;
        self.usage.allocate(self.arrays[array].len().saturating_mul(ELEMENT_SIZE / 2))?;
        let keys = self.arrays[array].keys();
        let mut list = List { listing, keys, values: Vec::new(), merge: None, comparator: None, taken: 0 };
        if order.is_some() || listing == Listing::SortValues {
            self.usage.allocate(list.keys.len().saturating_mul(ELEMENT_SIZE))?;
            for key in &list.keys {
                let value = self.arrays[array].get(key).cloned().unwrap_or_default();
                list.values.push(self.arrays.share(value));
            }
        }
        self.truncate(self.stack.len() - 1);
        if let Some(order) = order {
            list.merge = Some(Merge::new(list.keys.len()));
            if let Some((criterion, descending)) = predefined(&order) {
                self.sort_by(&mut list, criterion, descending)?;
            } else if let Some(function) = self.find_function(&order) {
                list.comparator = Some((function, false));
            } else {
                return fatal(format!("sort comparison function `{}' is not defined", order.as_bstr()));
            }
        }
        self.lists.push(list);
        Ok(())
    }

    /// The name of the order that a listing is to have, if any.
    fn pop_order(&mut self, listing: Listing) -> Result<Option<Str>> {
        let name = if listing == Listing::Loop {
            let information = self.special_array(Special::Procinfo);
            self.text(self.arrays[information].get(&"sorted_in".into()).unwrap_or(&Value::Unset))?
        } else {
            self.pop_text()?
        };
        Ok(match (listing, &*name) {
            (_, b"@unsorted") | (Listing::Loop, b"") => None,
            (Listing::SortValues, b"") => Some("@val_type_asc".into()),
            (Listing::SortKeys, b"") => Some("@ind_str_asc".into()),
            _ => Some(name),
        })
    }

    fn rank(&self, key: &Key, value: &Value, criterion: Criterion) -> Result<Rank> {
        let key = key.text();
        let (class, number, text) = match criterion {
            Criterion::KeyText => (0, 0.0, key.clone()),
            Criterion::KeyNumber => (0, self.notation.leading(&key), key.clone()),
            _ if self.real_array(value).is_some() => (2, 0.0, Str::default()),
            Criterion::ValueText => (1, 0.0, self.text(value)?),
            Criterion::ValueNumber => (0, value.number(self.notation), self.text(value)?),
            Criterion::ValueType => match value.numeric(self.notation) {
                Some(number) => (0, number, Str::default()),
                None => (1, 0.0, self.text(value)?),
            },
        };
        let exact = if self.settings.ignore_case { text.clone() } else { Str::default() };
        Ok(Rank { class, number, text: [self.folded(text), exact], key })
    }

    fn sort_by(&self, list: &mut List, criterion: Criterion, descending: bool) -> Result<()> {
        let mut ranks = Vec::with_capacity(list.keys.len());
        for (key, value) in list.keys.iter().zip(&list.values) {
            self.usage.meter.spend(1 + value.string().map_or(0, |text| text.len() / 64))?;
            ranks.push(self.rank(key, value, criterion)?);
        }
        let Some(merge) = &mut list.merge else { return Ok(()) };
        let mut work = 0;
        while let Some((left, right)) = merge.question() {
            let (left, right) =
                if descending { (&ranks[right], &ranks[left]) } else { (&ranks[left], &ranks[right]) };
            merge.answer(left.order(right).is_gt());
            work += 1 + left.text[0].len() / 64;
            if work > 1024 {
                self.usage.meter.spend(std::mem::take(&mut work))?;
            }
        }
        Ok(())
    }

    /// Takes one step of a sort by the program's own function.
    pub(super) fn sort(&mut self) -> Result<()> {
        let Some(List { merge: Some(merge), comparator: Some((function, asked)), keys, values, .. }) =
            self.lists.last_mut()
        else {
            return Ok(());
        };
        if std::mem::replace(asked, true) {
            merge.answer(self.stack.pop().is_some_and(|answer| answer.number(self.notation) > 0.0));
        }
        let Some((left, right)) = merge.question() else { return Ok(()) };
        for item in [left, right] {
            self.stack.extend([Value::String(keys[item].text()), self.arrays.share(values[item].clone())]);
        }
        let function = *function;
        self.pc -= 1;
        self.call(function, 4)
    }

    pub(super) fn next_key(&mut self, end: Address) {
        match self.lists.last_mut().and_then(|list| list.advance().map(|item| list.keys[item].clone())) {
            Some(Key::Text(text)) => self.push(Value::String(text)),
            Some(integer) => self.push(Value::Input(integer.text())),
            None => self.pc = end as usize,
        }
    }

    pub(super) fn stringify(&mut self) {
        match self.pop() {
            Value::Input(text) => self.push(Value::String(text)),
            other => self.push(other),
        }
    }

    /// Ends all lists but the first `kept`.
    #[inline]
    pub(super) fn end_lists(&mut self, kept: usize) {
        while self.lists.len() > kept {
            let values = self.lists.pop().map(|list| list.values).unwrap_or_default();
            values.into_iter().for_each(|value| self.arrays.release(value));
        }
    }

    pub(super) fn store_list(&mut self) -> Result<()> {
        let (position, last) = (self.stack.len() - 1, self.lists.len() - 1);
        let of_keys = self.lists[last].listing == Listing::SortKeys;
        let destination =
            self.array_argument(position, if of_keys { "asorti" } else { "asort" }, "second")?;
        self.arrays.clear(destination);
        while let Some(item) = self.lists[last].advance() {
            let list = &self.lists[last];
            let value =
                if of_keys { Value::String(list.keys[item].text()) } else { list.values[item].clone() };
            let value = self.arrays.duplicate(value, |bytes| self.usage.allocate(bytes))?;
            self.insert(destination, self.lists[last].taken, value)?;
        }
        let count = self.lists[last].taken;
        self.end_lists(last);
        self.truncate(position);
        self.push(count.into());
        Ok(())
    }
}
