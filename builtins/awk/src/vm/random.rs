//! `rand` and `srand`, which give gawk's sequence for every seed.
//!
//! That is the additive generator of BSD's `random` with 63 words of state, whose results are drawn at random from a
//! pool of 512 (a Bays-Durham shuffle).

const WORDS: usize = 63;
const POOL: usize = 512;

pub struct Random {
    seed: f64,
    /// Made on first use, since most programs never ask.
    generator: Option<Box<Generator>>,
}

impl Default for Random {
    fn default() -> Self {
        Self { seed: 1.0, generator: None }
    }
}

impl Random {
    /// Returns the previous seed.
    pub fn reseed(&mut self, seed: f64) -> f64 {
        self.generator = None;
        std::mem::replace(&mut self.seed, seed.trunc())
    }

    /// A number from 0 up to, but not including, 1.
    pub fn next(&mut self) -> f64 {
        const RANGE: f64 = (1_u32 << 31) as f64;
        let generator = self.generator.get_or_insert_with(|| Generator::new(self.seed as i64 as i32).into());
        loop {
            let (low, high) = (f64::from(generator.draw()), f64::from(generator.draw()));
            // Adding and taking away a half rounds away the last bits of a small number, as gawk does.
            let fraction = (0.5 + (low / RANGE + high) / RANGE) - 0.5;
            if fraction < 1.0 {
                return fraction;
            }
        }
    }
}

struct Generator {
    words: [u32; WORDS],
    position: usize,
    pool: [u32; POOL],
    latest: u32,
}

impl Generator {
    fn new(seed: i32) -> Self {
        // Park and Miller's generator spreads the seed over the words. It would stay at 0 for ever.
        let mut word = i64::from(seed);
        let words = std::array::from_fn(|_| {
            let next = (if word == 0 { 123_459_876 } else { word } * 16_807).rem_euclid(i32::MAX.into());
            std::mem::replace(&mut word, next) as u32
        });
        let mut generator = Self { words, position: 0, pool: [0; POOL], latest: 0 };
        generator.pool = std::array::from_fn(|_| generator.add());
        generator.latest = generator.add();
        // The first results still resemble the seed.
        for _ in 0..10 * WORDS {
            generator.draw();
        }
        generator
    }

    /// Adds each word in turn to the next, and gives the top 31 bits of the sum.
    fn add(&mut self) -> u32 {
        let previous = self.words[self.position];
        self.position = (self.position + 1) % WORDS;
        self.words[self.position] = self.words[self.position].wrapping_add(previous);
        self.words[self.position] >> 1
    }

    fn draw(&mut self) -> u32 {
        let fresh = self.add();
        self.latest = std::mem::replace(&mut self.pool[self.latest as usize % POOL], fresh);
        self.latest
    }
}
