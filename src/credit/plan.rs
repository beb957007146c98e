// SPDX-License-Identifier: GPL-2.0

//! Works out the steps for one place: how to tell the ways there apart, and what each accessed.

use super::{
    build::Steps,
    formula::Formula,
    isa::{bit, Address, Decoded, InstructionSet},
    step::{Culprit, Distance, Operand, Question, Step, StepId, MOST_EFFORT, STEP_EFFORT},
    ways::Ways,
};
use crate::abstractions::code::access::{Code, Heap, Image, OutOfMemory};

/// Enough for the NOPs before a loop, and for the `ud2` and `jmp` of a `WARN_ON()`.
const MOST_STEPS_BACK: u32 = 2;
/// The count of a copy is often set before both of its pointers are worked out.
const MOST_STEPS_TO_A_COUNT: u32 = 6;
/// With more, their questions would take too much effort.
const MOST_WAYS: usize = 8;

/// A question, and the answer without which the CPU cannot have come a certain way.
type Clue<I> = (Question<I>, bool);

/// A question, and what is credited instead of the usual if the answer is yes.
type Exception<I> = (Question<I>, Option<Culprit<I>>);

/// One way to the place.
struct Way<I: InstructionSet> {
    clue: Option<Clue<I>>,
    /// The instruction that leads there, if an access may be credited for that.
    source: Option<u64>,
}

/// An instruction that accesses memory, and that a way may be credited to.
struct Candidate {
    address: u64,
    code: Code,
    decoded: Decoded,
    /// Whether the way goes on through a branch that retires with it.
    is_fused: bool,
}

pub(super) struct Planner<'a, 'b, I: InstructionSet, M, H: Heap> {
    text: &'a Ways<'b, I, M, H>,
    steps: &'a mut Steps<I, H>,
    place: u64,
    /// Of the steps that come before a credit.
    effort: u16,
}

/// The ways to a place. `count` goes on beyond those that there is room for.
struct WayList<I: InstructionSet> {
    ways: [Option<Way<I>>; MOST_WAYS],
    count: usize,
}

impl<I: InstructionSet> WayList<I> {
    fn push(&mut self, clue: Option<Clue<I>>, source: Option<u64>) {
        if let Some(slot) = self.ways.get_mut(self.count) {
            *slot = Some(Way { clue, source });
        }
        self.count = self.count.saturating_add(1);
    }
}

impl<'a, 'b, I: InstructionSet, M: Image, H: Heap> Planner<'a, 'b, I, M, H> {
    pub(super) fn new(text: &'a Ways<'b, I, M, H>, steps: &'a mut Steps<I, H>, place: u64) -> Self {
        Self {
            text,
            steps,
            place,
            effort: 0,
        }
    }

    /// Adds the steps of the place, and gives the first.
    #[inline(always)]
    pub(super) fn plan(mut self) -> Result<StepId, OutOfMemory> {
        let (sweep, place) = (self.text.sweep, self.place);
        let is_unmasked = sweep.unmasked.has(place) && self.text.are_known(place);
        if is_unmasked {
            self.effort = STEP_EFFORT;
        }
        let may_be_under_way = sweep.resumable.has(place) || sweep.doubtful.has(place);
        let under_way = may_be_under_way.then(|| self.under_way()).flatten();
        match &under_way {
            Some((question, _)) => self.effort = self.effort.saturating_add(question.effort()),
            // A probe hides it for now. Later its samples would go to the instruction before.
            None if sweep.resumable.has(place) => return Ok(StepId::NOTHING),
            None => {}
        }

        let mut first = match self.just_before(place) {
            Some(source) => self.credit(source)?,
            None if self.text.are_known(place) => self.join()?,
            None => StepId::NOTHING,
        };
        if let Some((question, culprit)) = under_way {
            let credit = self.steps.add(Step::Credit(culprit))?;
            first = self.ask(question, credit, first)?;
        }
        if is_unmasked {
            first = self.steps.add(Step::Unmasked(first))?;
        }
        Ok(first)
    }

    /// For an instruction at the place that an interrupt can come in the midst of.
    fn under_way(&self) -> Option<(Question<I>, Culprit<I>)> {
        let code = self
            .text
            .read(self.place, |code| I::is_under_way(code).then_some(*code))?;
        let (stream, (length, _)) = (I::stream(&code)?, I::survey(&code, self.place)?);
        let here = Distance::new(self.place, self.place);
        let culprit = Culprit::new(Operand::Element(stream, false), here, &code, length as u8)?;
        Some((Question::IsUnderWay(stream), culprit))
    }

    /// The steps of a place that has more ways than from the instruction before.
    #[inline(never)]
    fn join(&mut self) -> Result<StepId, OutOfMemory> {
        let mut list = WayList::<I> {
            ways: [const { None }; MOST_WAYS],
            count: 0,
        };
        self.add_indirect_jumps(self.place, &mut list);
        match self.text.sole_fall_through(self.place) {
            Some(source) => self.add_way(source, None, &mut list),
            None => {
                for source in self.text.to(self.place).take(MOST_WAYS + 1) {
                    let clue = self.clue(source, &mut list);
                    self.add_way(source, clue, &mut list);
                }
            }
        }
        let Some(ways) = list.ways.get_mut(..list.count) else {
            return Ok(StepId::NOTHING);
        };
        let mut to_credit = ways.iter_mut().flatten().filter(|way| way.source.is_some());
        match (to_credit.next(), to_credit.next()) {
            (None, _) => return Ok(StepId::NOTHING),
            // It is enough to rule out the others.
            (Some(only), None) => only.clue = None,
            _ => {}
        }
        let clues = || ways.iter().flatten().filter_map(|way| way.clue);
        let efforts = clues().map(|(question, _)| question.effort());
        self.effort = efforts.fold(self.effort, u16::saturating_add);

        // A way without a clue is never ruled out, so then no other can be the only one.
        let without_clue = ways.len().wrapping_sub(clues().count());
        let mut choices = [(None, StepId::NOTHING); MOST_WAYS];
        for (way, choice) in ways.iter().flatten().zip(&mut choices) {
            choice.0 = way.clue;
            let can_be_alone = without_clue == usize::from(way.clue.is_none());
            if let Some(source) = way.source.filter(|_| can_be_alone) {
                choice.1 = self.credit(source)?;
            }
        }
        self.choose(choices.get(..ways.len()).unwrap_or_default(), None)
    }

    /// The steps that lead to the step of a way if all others are ruled out. `chosen` is that of an
    /// earlier way that was not. It recurses no deeper than there are ways.
    fn choose(
        &mut self,
        ways: &[(Option<Clue<I>>, StepId)],
        chosen: Option<StepId>,
    ) -> Result<StepId, OutOfMemory> {
        let Some((&(clue, step), others)) = ways.split_first() else {
            return Ok(chosen.unwrap_or(StepId::NOTHING));
        };
        let if_possible = match chosen.is_none() && step != StepId::NOTHING {
            true => self.choose(others, Some(step))?,
            false => StepId::NOTHING,
        };
        let Some((question, answer)) = clue else {
            return Ok(if_possible);
        };
        let if_ruled_out = self.choose(others, chosen)?;
        match answer {
            true => self.ask(question, if_possible, if_ruled_out),
            false => self.ask(question, if_ruled_out, if_possible),
        }
    }

    fn ask(
        &mut self,
        question: Question<I>,
        yes: StepId,
        no: StepId,
    ) -> Result<StepId, OutOfMemory> {
        match yes == no {
            true => Ok(yes),
            false => self.steps.add(Step::Ask(question, yes, no)),
        }
    }

    fn add_way(&self, source: u64, clue: Option<Clue<I>>, list: &mut WayList<I>) {
        let is_fused = self.candidate(source).map(|access| access.is_fused);
        if is_fused == Some(true) {
            self.add_indirect_jumps(source, list);
        }
        list.push(clue, is_fused.map(|_| source));
    }

    fn add_indirect_jumps(&self, target: u64, list: &mut WayList<I>) {
        for register in self.text.sweep.jump_registers(target) {
            let question = Question::IsTarget(register, Distance::new(self.place, target));
            list.push(Some((question, true)), None);
        }
    }

    /// The registers rule out a conditional branch that would have gone the other way, and an
    /// assignment whose value they lack. Either may be behind instructions that change nothing.
    /// What else can lead through those is added to `list`.
    fn clue(&self, mut source: u64, list: &mut WayList<I>) -> Option<Clue<I>> {
        let (text, mut place) = (self.text, self.place);
        for _ in 0..=MOST_STEPS_BACK {
            if let Some(branch) = text.read(source, |code| I::branch(code, source)) {
                return match (branch.target == place, branch.next == place) {
                    (true, false) => {
                        let condition = self.retry(source).unwrap_or(branch.condition);
                        Some((Question::Holds(condition), true))
                    }
                    (false, true) => Some((Question::Holds(branch.condition), false)),
                    _ => None,
                };
            }
            if let Some(set) = text.read(source, |code| I::assignment(code, source)) {
                let is_lasting = set.value.sources() & bit(set.register) == 0;
                return is_lasting.then_some((Question::Equals(set.register, set.value), true));
            }
            let code = text.read(source, |code| {
                I::only_leads_to(place, code, source).then_some(*code)
            })?;
            (source, place) = (text.sole(source)?, source);
            self.add_indirect_jumps(place, list);
            if I::may_become_a_call(&code) {
                let question = Question::IsPatched(Distance::new(self.place, place));
                list.push(Some((question, true)), None);
            }
        }
        None
    }

    /// A stricter condition for a branch that is there for an atomic exchange that fails.
    fn retry(&self, branch: u64) -> Option<I::Condition> {
        let exchange = self.just_before(branch)?;
        let setup = self.just_before(exchange)?;
        let code = |address| self.text.read(address, |code| Some(*code));
        I::retry(&code(setup)?, &code(exchange)?, &code(branch)?)
    }

    /// The register that an indirect jump went by may have changed since, so that counts as a way.
    #[inline(always)]
    fn just_before(&self, address: u64) -> Option<u64> {
        (!self.text.sweep.indirect.has(address)).then(|| self.text.sole_fall_through(address))?
    }

    /// What may be credited if the CPU came from `source`.
    #[inline(always)]
    fn candidate(&self, source: u64) -> Option<Candidate> {
        let code = self.text.sweep.image.code(source)?;
        let is_fused = I::FUSES && I::branch(&code, source).is_some();
        let (address, code) = match is_fused {
            true => {
                let compare = self.text.sole_fall_through(source)?;
                (compare, self.text.sweep.image.code(compare)?)
            }
            false => (source, code),
        };
        let decoded = I::decode(&code, address)?;
        let is_next = decoded.goes_on && (decoded.fuses || !is_fused);
        let is_to_blame = is_next && !self.follows_a_string(address);
        (is_to_blame && !self.text.may_be_in_a_probe(address)).then_some(Candidate {
            address,
            code,
            decoded,
            is_fused,
        })
    }

    /// Such an access may have waited for the string's stores, as it does on AMD's CPUs.
    #[inline(always)]
    fn follows_a_string(&self, address: u64) -> bool {
        let is_string = |address| self.text.sweep.resumable.has(address);
        self.text.sole_fall_through(address).is_some_and(is_string) && !is_string(address)
    }

    /// The steps for a CPU that came from `source`.
    fn credit(&mut self, source: u64) -> Result<StepId, OutOfMemory> {
        let Some((usual, exception)) = self.culprit(source) else {
            return Ok(StepId::NOTHING);
        };
        let for_question = exception.map_or(0, |(question, _)| question.effort());
        if self
            .effort
            .saturating_add(for_question)
            .saturating_add(usual.effort())
            > MOST_EFFORT
        {
            return Ok(StepId::NOTHING);
        }
        let usual = self.steps.add(Step::Credit(usual))?;
        let Some((question, instead)) = exception else {
            return Ok(usual);
        };
        let instead = instead.map(|culprit| self.steps.add(Step::Credit(culprit)));
        self.ask(
            question,
            instead.transpose()?.unwrap_or(StepId::NOTHING),
            usual,
        )
    }

    /// The access of a CPU that came from `source`, with what can be recovered of its address.
    #[inline(always)]
    fn culprit(&self, source: u64) -> Option<(Culprit<I>, Option<Exception<I>>)> {
        let Candidate {
            address,
            code,
            decoded,
            is_fused,
        } = &self.candidate(source)?;
        // A probe on the branch changes its first byte.
        let length = decoded.length.wrapping_add((*is_fused).into());
        let new =
            |operand| Culprit::new(operand, Distance::new(self.place, *address), code, length);
        let lost = |operand| Some(new(operand)?.lost());
        let at = |address| {
            Operand::At(
                address,
                decoded.direction,
                decoded.width.try_into().unwrap_or(0),
            )
        };
        let last_element = || Some(Operand::Element(I::stream(code)?, true));
        let earlier = |register| self.earlier_value(register, *address, decoded);

        Some(match decoded.address {
            Address::At(before) => match decoded.afterwards(before, earlier) {
                Some(after) => (new(at(after))?, None),
                None => {
                    let is_intact = I::changes_nothing_if(code).map(Question::Holds);
                    let exception = is_intact.map(|question| (question, new(at(before))));
                    (lost(at(Formula::constant(0)))?, exception)
                }
            },
            Address::Element => (new(last_element()?)?, None),
            Address::Repeated { count } => match earlier(count) {
                Some(count) => (new(last_element()?)?, Some((Question::IsZero(count), None))),
                None => (lost(last_element()?)?, None),
            },
            Address::UnknownElement => (lost(last_element()?)?, None),
        })
    }

    /// What a register held before the instruction at `address`, if those before that show it.
    /// Memory is no witness, since another CPU may have changed it.
    fn earlier_value(&self, register: u8, mut address: u64, decoded: &Decoded) -> Option<Formula> {
        let mut changed = decoded.changed();
        for _ in 0..MOST_STEPS_TO_A_COUNT {
            address = self.just_before(address)?;
            if let Some(set) = self.text.read(address, |code| I::assignment(code, address)) {
                if set.register == register {
                    return (set.value.sources() & changed == 0).then_some(set.value);
                }
                if set.value == Formula::register(register) && bit(set.register) & changed == 0 {
                    return Some(Formula::register(set.register));
                }
            }
            if !matches!(decoded.address, Address::Repeated { .. }) {
                break;
            }
            let more = self.text.read(address, I::changed_registers);
            changed |= more.filter(|set| set & bit(register) == 0)?;
        }
        None
    }
}
