//! Bytes read as a generator's choices.

use sinopia_ir::Type;

/// The bytes that a seeded test uses in place of a fuzzer's input. Their number varies too.
pub fn seeded_bytes(seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut bytes = vec![0; 100 + rng.usize(..600) * rng.usize(1..6)];
    rng.fill(&mut bytes);
    bytes
}

/// A cursor on bytes. Past the end every choice is the first, so that should be the one that stops.
/// A copy replays the same choices, which is how a generator repeats itself.
#[derive(Clone, Copy, Debug)]
pub struct Choices<'a>(&'a [u8]);

impl<'a> Choices<'a> {
    /// Starts at the first of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Whether the bytes have run out.
    pub fn is_exhausted(&self) -> bool {
        self.0.is_empty()
    }

    /// Any number of `count` bytes.
    pub fn bytes(&mut self, count: u32) -> u128 {
        (0..count).fold(0, |high, _| {
            high << 8 | u128::from(self.0.split_off_first().copied().unwrap_or(0))
        })
    }

    /// A number below `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        self.bytes(if limit > 64 { 2 } else { 1 }) as usize % limit
    }

    /// A number in `range`.
    pub fn within(&mut self, range: std::ops::Range<usize>) -> usize {
        range.start + self.below(range.len())
    }

    /// True once in about `odds` times.
    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    /// One of `options`.
    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Three lists of arguments for the entry function.
    pub fn inputs(&mut self) -> [[u64; 3]; 3] {
        [(); 3].map(|()| [(); 3].map(|()| self.edge_value(Type::I64) as u64))
    }

    /// The bits of a `ty`, most often of a value where behaviour changes.
    pub fn edge_value(&mut self, ty: Type) -> u128 {
        if ty.is_float() {
            let limit = 2f64.powi(self.pick(&[7, 8, 15, 24, 31, 32, 53, 63, 64]));
            let number = self.pick(&[
                0.0,
                1.0,
                2.0,
                0.5,
                0.1,
                3.75,
                100.0,
                1e-40,
                1e30,
                limit,
                limit - 1.0,
                f64::INFINITY,
                f64::NAN,
            ]);
            return ty.float_bits(if self.one_in(3) { -number } else { number });
        }
        let power = 1u128 << self.below(ty.bits() as usize);
        let bits = match self.below(12) {
            0..=3 => self.below(9) as u128,
            4 => !(self.below(4) as u128),
            5 => power,
            6 => power - 1,
            7 => power.wrapping_neg(),
            8 => ty.sign_bit().wrapping_sub(self.below(3) as u128).wrapping_add(1),
            9 => u128::from(ty.bits()) - self.below(2) as u128,
            10 => self.pick(&[
                127,
                128,
                255,
                2047,
                2048,
                0x7fff_fabc,
                0x8000_0000,
                0xffff_ffff,
                !128,
                !2048,
            ]),
            _ => self.bytes(ty.bytes()),
        };
        bits & ty.mask()
    }
}
