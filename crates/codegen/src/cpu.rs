//! What the scheduler knows of a processor. Each target lists its models as data.

use sinopia_ir::Opcode;

/// A kind of instruction, as far as time is concerned.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Timing {
    /// Simple integer arithmetic, and moves.
    Alu,
    /// Shifts, rotates and conditional moves.
    Shift,
    /// Integer multiplication, and counting bits.
    Multiply,
    /// Integer division.
    Divide,
    /// A load. Another instruction that reads memory takes this long more.
    Load,
    /// A store.
    Store,
    /// A branch, or a choice that is made by one.
    Branch,
    /// Float moves and logic.
    FloatMove,
    /// Float addition and comparison.
    FloatAdd,
    /// Float multiplication.
    FloatMultiply,
    /// Float division and square root.
    FloatDivide,
    /// Conversions, and moves between classes.
    Convert,
}

impl Timing {
    /// The number of kinds.
    pub const COUNT: usize = Timing::Convert as usize + 1;

    /// The kind of instruction that an operation of the IR usually becomes.
    pub fn of(opcode: Opcode) -> Timing {
        use Opcode::*;
        match opcode {
            Mul | Umulh | Smulh => Timing::Multiply,
            Udiv | Sdiv | Urem | Srem => Timing::Divide,
            Load => Timing::Load,
            Store => Timing::Store,
            Fadd | Fsub => Timing::FloatAdd,
            Fmul => Timing::FloatMultiply,
            Fdiv | Sqrt => Timing::FloatDivide,
            Fneg | Fabs | Bitcast => Timing::FloatMove,
            Fptrunc | Fpext | Fptosi | Fptoui | Sitofp | Uitofp => Timing::Convert,
            Jump | Branch | Switch | Return => Timing::Branch,
            _ => Timing::Alu,
        }
    }
}

/// What one kind of instruction takes.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Cycles until its result can be used.
    pub latency: u8,
    /// The units that can run it, one bit each.
    pub units: u16,
    /// Cycles for which it keeps its unit.
    pub occupancy: u8,
    /// Cycles after its start at which it first needs its operands.
    pub read_delay: u8,
}

impl Cost {
    /// A cost with these fields.
    pub const fn new(latency: u8, units: u16, occupancy: u8) -> Cost {
        Cost { latency, units, occupancy, read_delay: 0 }
    }

    /// The same cost, for an instruction that can do its work this many cycles down the pipeline.
    pub const fn reading_after(self, read_delay: u8) -> Cost {
        Cost { read_delay, ..self }
    }
}

/// A processor.
#[derive(Clone, Copy, Debug)]
pub struct CpuModel {
    /// Instructions begun in one cycle, at most.
    pub issue_width: u8,
    /// Whether it reorders instructions itself.
    pub out_of_order: bool,
    /// The alignment of a hot loop, in bytes. One means that loops are not padded at all.
    pub loop_align: u32,
    /// A row for each [`Timing`], in order.
    pub costs: [Cost; Timing::COUNT],
}

impl CpuModel {
    /// The row for `timing`.
    pub fn cost(&self, timing: Timing) -> Cost {
        self.costs[timing as usize]
    }
}
