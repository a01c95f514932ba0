//! A CPU's entry points, which run the whole grid.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::tree::Expr;

use super::expressions::{ANY, PREFIX};
use super::{Entry, Printer};
use crate::lower::{Block, Capture};
use crate::optimize::pending_sums_name;

/// A direct-mapped table of sums, each made atomically when its slot is needed or the thread is done.
const PENDING_SUMS: &str =
    "template <class T, class Sum, T (*add_atomically)(volatile T *, T)> struct okl_pending_sums {
  static const unsigned slots = 1024;
  volatile T *places[slots] = {};
  Sum sums[slots];
  void add(volatile T *place, T value) {
    const unsigned slot = (unsigned long)place / sizeof(T) % slots;
    if (places[slot] == place) return (void)(sums[slot] += value);
    if (places[slot]) add_atomically(places[slot], sums[slot]);
    places[slot] = place;
    sums[slot] = value;
  }
  ~okl_pending_sums() {
    for (unsigned slot = 0; slot < slots; ++slot) {
      if (places[slot]) add_atomically(places[slot], sums[slot]);
    }
  }
};";

impl Printer<'_> {
    /// One group's work is a function of its own, since only its parameters can tell a compiler of `restrict`.
    pub(super) fn cpu_entry(&mut self, entry: &Entry) {
        let (block, group) = (&entry.block, format!("okl_{}", entry.name));
        let counters = block.grid.iter().map(|outer| Capture { variable: outer.counter, restrict: false });
        let captures: Vec<_> = block.parameters().chain(counters).collect();
        let tables: Vec<_> = block
            .pending_sums
            .iter()
            .map(|&scalar| (self.pending_sums_type(scalar), pending_sums_name(scalar)))
            .collect();
        let mut parameters: Vec<_> = captures.iter().map(|&capture| self.parameter(capture)).collect();
        parameters.extend(tables.iter().map(|(ty, name)| format!("{ty} &__restrict__ {name}")));
        self.open(&format!("static inline void {}", self.with_parameters(&group, &parameters)));
        self.function_body(&block.body);
        self.close("}");
        self.line("");

        let depth = self.depth;
        self.open(&format!("extern \"C\" void {}(void **okl_arguments)", entry.name));
        self.unpack(entry);
        let threads = entry.schedule.threaded_from.and_then(|least| self.thread_condition(block, least));
        let collapse = if block.grid.len() > 1 { format!(" collapse({})", block.grid.len()) } else { String::new() };
        if let Some(condition) = &threads {
            self.line(&format!("#pragma omp parallel{condition}"));
            self.open("");
        }
        tables.iter().for_each(|(ty, name)| self.line(&format!("{ty} {name};")));
        if threads.is_some() {
            self.line(&format!("#pragma omp for{collapse} schedule(static) nowait"));
        }
        for outer in &block.grid {
            let (counter, count) = (self.names.variables[&outer.counter].clone(), self.expr(&outer.count, PREFIX));
            let declaration = self.declarator(&self.program[outer.counter].ty.mutable(), &counter);
            self.open(&format!("for ({declaration} = 0; {counter} < {count}; ++{counter})"));
        }
        let variables = captures.iter().map(|capture| &*self.names.variables[&capture.variable]);
        let arguments: Vec<_> = variables.chain(tables.iter().map(|(_, name)| name.as_str())).collect();
        self.line(&format!("{group}({});", arguments.join(", ")));
        (depth..self.depth).for_each(|_| self.close("}"));
    }

    /// OpenMP's clause for a grid of at least `least` groups, or `None` if it never has so many.
    fn thread_condition(&mut self, block: &Block, least: u64) -> Option<String> {
        let counts = block.grid.iter().map(|outer| outer.count.clone());
        let wide = if block.grid.len() > 1 { Scalar::F64 } else { Scalar::I64 };
        let groups = counts.map(|count| count.convert(wide)).reduce(|a, b| a.binary(BinaryOp::Mul, b))?;
        let is_enough = groups.binary(BinaryOp::Ge, Expr::int(least.into()));
        match self.program.fold(&is_enough) {
            Some(known) => known.is_true().then(String::new),
            None => Some(format!(" if ({})", self.expr(&is_enough, ANY))),
        }
    }

    fn pending_sums_type(&mut self, scalar: Scalar) -> String {
        let add = self.atomic_addition(scalar);
        self.require(PENDING_SUMS.into());
        let wrapping = if matches!(scalar, Scalar::I32 | Scalar::I64) { "unsigned " } else { "" };
        format!("okl_pending_sums<{0}, {wrapping}{0}, {add}>", scalar.name())
    }
}
