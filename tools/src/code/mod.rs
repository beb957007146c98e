// SPDX-License-Identifier: GPL-2.0

//! The kernel's machine code, and how values flow through each function of it.

mod architecture;
mod arm64;
mod blocks;
mod companions;
mod excerpts;
mod function;
mod image;
mod memo;
mod module_file;
mod state;
mod step;
mod thunks;
mod unpatched;
mod values;
mod x86_64;

pub use architecture::Transfer;
pub use companions::Companion;
pub use excerpts::Excerpt;
pub use function::{Access, Call, Function, Purpose, Use};
pub use image::Image;
pub use values::{gcd, Node, NodeId, Nodes, Value, STACK, ZERO};

use crate::{
    bytes::Bytes,
    symbols::{elf::Elf, table::Symbol, Symbols},
};
use anyhow::Result;
use architecture::Architecture;
use memo::Memo;
use module_file::ModuleFile;
use rustc_hash::FxHashMap;
use std::{
    cell::{OnceCell, RefCell},
    ops::Range,
    sync::Arc,
};
use step::{Flow, Step};

/// No compiled function is near it. A label in assembly may be followed by anything.
const LARGEST_FUNCTION: u64 = 256 << 10;
const LARGEST_TEXT: u64 = 1 << 30;
const PIECE: u64 = 256 << 10;
/// Once this much code has been traced, all of it is forgotten, which bounds the memory.
const MOST_STEPS: usize = 1 << 19;

/// Says where the code of each module is.
pub trait Modules {
    /// Whether the running kernel has it at the addresses of its symbols.
    fn is_in_memory(&self, name: &str) -> bool;
    fn file(&self, name: &str) -> Option<Elf>;
    /// What a recording carries of it.
    fn excerpts(&self, _name: &str) -> Option<&[Excerpt]> {
        None
    }
}

/// Holds what has been read of the code, so that nothing is read twice.
pub struct Text {
    image: Image,
    /// Whether the image is the running kernel, which also has modules.
    is_live: bool,
    architecture: &'static dyn Architecture,
    /// Where the image is, by the symbols.
    extent: Range<u64>,
    module_files: RefCell<FxHashMap<String, Option<Arc<ModuleFile>>>>,
    functions: RefCell<Memo<Option<Arc<Function>>>>,
    static_branches: OnceCell<Vec<(u64, u64)>>,
    addresses_taken: OnceCell<Vec<(u64, u64)>>,
    /// It is kept only for a recorder.
    log: RefCell<Option<excerpts::Log>>,
}

impl Text {
    pub fn new(image: Image, is_live: bool, symbols: &Symbols) -> Result<Self> {
        let mark = |name| symbols.table.address_of(name);
        let start = mark("_stext").unwrap_or(0);
        Ok(Self {
            architecture: architecture::of_machine(image.memory.machine())?,
            extent: start..mark("_end").or(mark("_etext")).unwrap_or(start),
            image,
            is_live,
            module_files: RefCell::default(),
            functions: RefCell::new(Memo::new(MOST_STEPS)),
            static_branches: OnceCell::new(),
            addresses_taken: OnceCell::new(),
            log: RefCell::default(),
        })
    }

    /// Forgets the functions at some addresses.
    pub fn forget(&mut self, is_stale: impl Fn(u64) -> bool) {
        self.functions.get_mut().forget(is_stale);
    }

    pub fn forget_file(&mut self, module: &str) {
        self.module_files.get_mut().remove(module);
    }
}

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub text: &'a Text,
    pub symbols: &'a Symbols,
    pub modules: &'a dyn Modules,
}

impl<'a> Code<'a> {
    pub fn function(self, symbol: &Symbol) -> Option<Arc<Function>> {
        let trace = || {
            let range = self.symbols.code_of(symbol)?;
            let steps = self.steps(symbol, &range)?;
            let function = Function::trace(range, &steps, self.text.architecture.convention())?;
            Some((Some(Arc::new(function)), steps.len()))
        };
        let mut functions = self.text.functions.borrow_mut();
        functions
            .get(symbol.address, || trace().unwrap_or_default())
            .clone()
    }

    /// The function that a call runs, if the call is direct.
    pub fn callee(self, call: &Call) -> Option<&'a Symbol> {
        (call.callee.node == ZERO).then_some(())?;
        thunks::callee(self.symbols, call.callee.offset as u64)
    }

    /// Gives which argument a register has when a function starts.
    pub fn argument_in(self, register: u8) -> Option<usize> {
        let arguments = self.text.architecture.convention().arguments;
        arguments.iter().position(|&one| one == register)
    }

    /// Gives the address and the text of each instruction.
    pub fn assembly(self, symbol: &Symbol) -> Option<Vec<(u64, String)>> {
        let range = self.symbols.code_of(symbol)?;
        let bytes = self.read(symbol, &range)?;
        Some(self.text.architecture.assembly(&bytes, range.start))
    }

    /// The size of a module's symbol, which only its file has.
    pub fn size_of(self, symbol: &Symbol) -> Option<u64> {
        let file = self.module_file(symbol.module.as_ref()?)?;
        let size = *file.sizes.get(&symbol.address)?;
        let excerpt = Excerpt::SymbolSize(symbol.address, size);
        self.text.note(symbol.module.as_ref(), || [excerpt]);
        Some(size)
    }

    /// Lists each address in `data` that the kernel's own code takes, and where it does.
    pub fn addresses_taken(self, data: Range<u64>) -> &'a [(u64, u64)] {
        let all = self.text.addresses_taken.get_or_init(|| {
            let (image, extent) = (&self.text.image, &self.text.extent);
            let end = self.symbols.table.address_of("_etext").unwrap_or(0);
            let end = end.min(extent.start.saturating_add(LARGEST_TEXT));
            let mut all = Vec::new();
            for start in (extent.start..end).step_by(PIECE as usize) {
                let piece = start..end.min(start.saturating_add(PIECE));
                let (bytes, at) = (image.read(&piece).unwrap_or_default(), image.own(&piece));
                let data = image.own(&(end..extent.end));
                let found = self
                    .text
                    .architecture
                    .addresses_taken(&bytes, at.start, &data);
                let moved = |address: u64| address.wrapping_add(image.slide);
                all.extend(found.iter().map(|&(taken, at)| (moved(taken), moved(at))));
            }
            all.sort_unstable();
            all
        });
        let found = within(all, &data);
        let excerpt = |&(address, place)| Excerpt::AddressTaken(address, place);
        self.text.note(None, || found.iter().map(excerpt));
        found
    }

    fn read(self, symbol: &Symbol, range: &Range<u64>) -> Option<Vec<u8>> {
        (range.end - range.start <= LARGEST_FUNCTION).then_some(())?;
        let (bytes, start) = match &symbol.module {
            None => (
                self.text.image.read(range)?,
                self.text.image.own(range).start,
            ),
            Some(module) => {
                let live = self.text.is_live.then_some(&self.text.image.memory);
                let bytes = live.and_then(|memory| memory.read(range.clone()).ok());
                // Asked afterwards, since another module may have taken its place.
                let bytes = bytes.filter(|_| self.modules.is_in_memory(module));
                let in_file = || self.module_file(module)?.code.read(range.clone()).ok();
                (bytes.or_else(in_file)?, range.start)
            }
        };
        let excerpt = || [Excerpt::Code(start, bytes.clone())];
        self.text.note(symbol.module.as_ref(), excerpt);
        Some(bytes)
    }

    fn steps(self, symbol: &Symbol, range: &Range<u64>) -> Option<Vec<Step>> {
        let (bytes, image) = (self.read(symbol, range)?, &self.text.image);
        let slide = if symbol.module.is_none() {
            image.slide
        } else {
            0
        };
        let mut steps = (self.text.architecture).steps(&bytes, range.start.wrapping_sub(slide));
        let own = image.own(&self.text.extent);
        for step in &mut steps {
            if slide != 0 {
                step.move_addresses(|one| one.wrapping_add(slide * u64::from(own.contains(&one))));
            }
        }
        self.patch(&mut steps, range);
        thunks::see_through(&mut steps, range, self.symbols);
        // A static branch may go either way, whichever way it goes in these bytes.
        for &(place, target) in within(self.static_branches(), range) {
            (self.text).note(None, || [Excerpt::StaticBranch(place, target)]);
            if let Ok(index) = steps.binary_search_by_key(&place, |step| step.address) {
                steps[index].flow = Flow::Branch(target);
            }
        }
        Some(steps)
    }

    /// The place and the target of each `struct jump_entry`, sorted.
    fn static_branches(self) -> &'a [(u64, u64)] {
        self.text.static_branches.get_or_init(|| {
            let mark = |name| self.symbols.table.address_of(name).unwrap_or(0);
            let table = mark("__start___jump_table")..mark("__stop___jump_table");
            let bytes = self.text.image.read(&table).unwrap_or_default();
            let entry = |(at, entry): (u64, &[u8])| {
                let mut entry = Bytes::new(entry, cfg!(target_endian = "big"));
                let mut next = |at: u64| Some(at.wrapping_add_signed((entry.u32()? as i32).into()));
                Some((next(at)?, next(at + 4)?))
            };
            let entries = table.step_by(16).zip(bytes.chunks_exact(16));
            let mut all: Vec<_> = entries.filter_map(entry).collect();
            all.sort_unstable();
            all
        })
    }

    fn module_file(self, name: &str) -> Option<Arc<ModuleFile>> {
        let linked = || ModuleFile::link(&self.modules.file(name)?, name, &self.symbols.table).ok();
        let carried = || {
            let machine = self.text.image.memory.machine();
            Some(ModuleFile::of_excerpts(
                machine,
                self.modules.excerpts(name)?,
            ))
        };
        let link = || linked().or_else(carried).map(Arc::new);
        let mut files = self.text.module_files.borrow_mut();
        files.entry(name.into()).or_insert_with(link).clone()
    }
}

/// `sorted` goes by its first halves.
fn within<'a>(sorted: &'a [(u64, u64)], range: &Range<u64>) -> &'a [(u64, u64)] {
    let rest = &sorted[sorted.partition_point(|&(key, _)| key < range.start)..];
    &rest[..rest.partition_point(|&(key, _)| key < range.end)]
}
