//! Convex polyhedra (Cousot and Halbwachs), in their double description.
//!
//! A polyhedron is a cone with one more coordinate, which comes first: a point has it positive, and
//! a direction has it zero. A cone's constraints are then the generators of its dual, so one
//! algorithm, Chernikova's, converts in both directions. Where that would overflow or grow too
//! large, the operation gives a larger polyhedron.

use sinopia_flow::BitSet;

use super::Shape;
use super::linear::normalize;

/// The most vertices, or faces, that a conversion may make.
const MAX_RAYS: usize = 96;
/// The largest number in a row. Their scalar products then stay inside an `i128`.
const MAX_NUMBER: i128 = 1 << 48;

type Row = Vec<i128>;

/// The sums of any multiples of `lines`, and of positive multiples of `rays`. As constraints, these
/// are the equalities and the inequalities.
#[derive(Clone, Debug, Default)]
struct Cone {
    lines: Vec<Row>,
    rays: Vec<Row>,
}

fn dot(a: &[i128], b: &[i128]) -> i128 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn opposite(row: &[i128]) -> Row {
    row.iter().map(|number| -number).collect()
}

fn unit(width: usize, place: usize) -> Row {
    (0..width).map(|index| (index == place).into()).collect()
}

fn is_small(row: &[i128]) -> bool {
    row.iter().all(|number| number.abs() <= MAX_NUMBER)
}

/// `row` moved along `pivot` until `plane` is zero on it. That plane is positive on `pivot`.
fn slide(row: &[i128], pivot: &[i128], plane: &[i128]) -> Option<Row> {
    let mut factors = [dot(pivot, plane), dot(row, plane)];
    normalize(&mut factors);
    let combine =
        |(a, b): (&i128, &i128)| a.checked_mul(factors[0])?.checked_sub(b.checked_mul(factors[1])?);
    let mut moved: Row = row.iter().zip(pivot).map(combine).collect::<Option<_>>()?;
    normalize(&mut moved);
    is_small(&moved).then_some(moved)
}

impl Cone {
    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.lines.iter().chain(&self.rays)
    }

    fn map(&self, map: impl Fn(&Row) -> Row) -> Self {
        Self {
            lines: self.lines.iter().map(&map).collect(),
            rays: self.rays.iter().map(&map).collect(),
        }
    }

    /// Its rays, and each line as two of them.
    fn halves(&self) -> impl Iterator<Item = Row> {
        self.rows().cloned().chain(self.lines.iter().map(|line| opposite(line)))
    }

    /// Whether `row` is nowhere negative on it.
    fn satisfies(&self, row: &[i128]) -> bool {
        self.lines.iter().all(|line| dot(line, row) == 0)
            && self.rays.iter().all(|ray| dot(ray, row) >= 0)
    }

    /// The least description of the rows of this `width` that are nowhere negative on it. All of
    /// space is cut by one half-space after another.
    fn dual(&self, width: usize) -> Option<Self> {
        let planes: Vec<_> = self
            .lines
            .iter()
            .flat_map(|line| [line.clone(), opposite(line)])
            .chain(self.rays.clone())
            .collect();
        let mut lines: Vec<_> = (0..width).map(|place| unit(width, place)).collect();
        // Each ray, with the planes so far that it lies on.
        let mut rays = Vec::<(Row, BitSet)>::new();
        let mut earlier = BitSet::empty(planes.len());
        for (index, plane) in planes.iter().enumerate() {
            if let Some(place) = lines.iter().position(|line| dot(line, plane) != 0) {
                let line = lines.remove(place);
                let pivot = if dot(&line, plane) > 0 { line } else { opposite(&line) };
                for row in lines.iter_mut().chain(rays.iter_mut().map(|ray| &mut ray.0)) {
                    *row = slide(row, &pivot, plane)?;
                }
                rays.push((pivot, earlier.clone()));
            } else {
                let sides: Vec<_> = rays.iter().map(|ray| dot(&ray.0, plane).signum()).collect();
                let on_side = |side| {
                    rays.iter().zip(&sides).filter(move |ray| *ray.1 == side).map(|ray| ray.0)
                };
                let mut cut: Vec<_> = on_side(1).chain(on_side(0)).cloned().collect();
                for (inside, outside) in on_side(1).flat_map(|a| on_side(-1).map(move |b| (a, b))) {
                    let mut shared = inside.1.clone();
                    shared.intersect(&outside.1);
                    // They span an edge only if no third ray lies on all the planes that both do.
                    if rays.iter().filter(|ray| shared.is_subset(&ray.1)).nth(2).is_none() {
                        cut.push((slide(&outside.0, &inside.0, plane)?, shared));
                    }
                }
                rays = Some(cut).filter(|cut| cut.len() <= MAX_RAYS)?;
            }
            rays.iter_mut()
                .filter(|ray| dot(&ray.0, plane) == 0)
                .for_each(|ray| _ = ray.1.insert(index));
            earlier.insert(index);
        }
        Some(Self { lines, rays: rays.into_iter().map(|ray| ray.0).collect() })
    }
}

/// Any conjunction of linear inequalities.
#[derive(Clone, Debug)]
pub struct Polyhedron {
    /// One more than the number of dimensions.
    width: usize,
    constraints: Cone,
    generators: Cone,
}

impl Default for Polyhedron {
    fn default() -> Self {
        Self::universe(1)
    }
}

impl Polyhedron {
    fn universe(width: usize) -> Self {
        let constraints = Cone { lines: Vec::new(), rays: vec![unit(width, 0)] };
        let lines = (1..width).map(|place| unit(width, place)).collect();
        Self { width, generators: Cone { lines, ..constraints.clone() }, constraints }
    }

    fn from_constraints(width: usize, mut constraints: Cone) -> Option<Self> {
        constraints.rays.insert(0, unit(width, 0));
        let generators = constraints.dual(width)?;
        Some(Self { width, constraints: generators.dual(width)?, generators })
    }

    /// The convex hull of `generators`, or failing that their affine hull.
    fn hull(width: usize, generators: &Cone) -> Self {
        let convex = || {
            let constraints = generators.dual(width)?;
            Some(Self { width, generators: constraints.dual(width)?, constraints })
        };
        let span = || Cone { lines: generators.rows().cloned().collect(), rays: Vec::new() };
        let affine = || Self::from_constraints(width, span().dual(width)?);
        convex().or_else(affine).unwrap_or_else(|| Self::universe(width))
    }
}

impl Shape for Polyhedron {
    const CAPACITY: usize = 10;

    fn extend(&mut self, row: Option<&[i128]>) {
        let with = |old: &[i128], last| [old, &[last]].concat();
        let equal = row.filter(|row| {
            is_small(row) && self.generators.rows().all(|old| is_small(&[dot(old, row)]))
        });
        self.width += 1;
        self.constraints = self.constraints.map(|old| with(old, 0));
        self.generators =
            self.generators.map(|old| with(old, equal.map_or(0, |row| dot(old, row))));
        match equal {
            Some(row) => self.constraints.lines.push(with(row, -1)),
            None => self.generators.lines.push(unit(self.width, self.width - 1)),
        }
    }

    fn select(&self, dimensions: &[usize]) -> Self {
        let pick = |row: &Row| {
            [row[0]].into_iter().chain(dimensions.iter().map(|&old| row[old + 1])).collect()
        };
        let (width, generators) = (dimensions.len() + 1, self.generators.map(pick));
        if width == self.width {
            Self { width, generators, constraints: self.constraints.map(pick) }
        } else {
            Self::hull(width, &generators)
        }
    }

    fn constrain(&mut self, row: &[i128]) -> bool {
        if !is_small(row) || self.generators.satisfies(row) {
            return true;
        }
        if self.maximum(row).is_some_and(|most| most < 0) {
            return false;
        }
        let mut constraints = self.constraints.clone();
        constraints.rays.push(row.into());
        if let Some(cut) = Self::from_constraints(self.width, constraints) {
            *self = cut;
        }
        true
    }

    fn maximum(&self, row: &[i128]) -> Option<i128> {
        let linear = |generator: &Row| dot(&generator[1..], &row[1..]);
        let Cone { lines, rays } = &self.generators;
        let is_bounded = lines.iter().all(|line| linear(line) == 0)
            && rays.iter().all(|ray| ray[0] > 0 || linear(ray) <= 0);
        let points = rays.iter().filter(|ray| is_bounded && ray[0] > 0);
        points.map(|point| linear(point).div_euclid(point[0]) + row[0]).max()
    }

    fn join(&mut self, other: &Self) {
        if !self.covers(other) {
            let (own, other) = (&self.generators, &other.generators);
            let both = Cone {
                lines: [&own.lines[..], &other.lines].concat(),
                rays: [&own.rays[..], &other.rays].concat(),
            };
            *self = Self::hull(self.width, &both);
        }
    }

    /// Halbwachs's: a constraint of `larger` stays if it touches this polyhedron just where one of
    /// its own does.
    fn widen(&mut self, larger: &Self) {
        let contacts =
            |row: &Row| Vec::from_iter(self.generators.rays.iter().map(|ray| dot(ray, row) == 0));
        let own: Vec<_> = self
            .constraints
            .rows()
            .filter(|row| row[1..].iter().any(|&c| c != 0))
            .map(contacts)
            .collect();
        let stable = self.constraints.halves().filter(|row| larger.generators.satisfies(row));
        let rays = larger
            .constraints
            .rays
            .iter()
            .filter(|row| own.contains(&contacts(row)))
            .cloned()
            .chain(stable)
            .collect();
        let constraints = Cone { lines: larger.constraints.lines.clone(), rays };
        *self = Self::from_constraints(self.width, constraints)
            .unwrap_or_else(|| Self::universe(self.width));
    }

    fn covers(&self, other: &Self) -> bool {
        self.constraints.halves().all(|row| other.generators.satisfies(&row))
    }

    /// The equalities come in echelon form, and the inequalities free of their last variables.
    fn constraints(&self) -> Vec<Row> {
        let mut cone = self.constraints.clone();
        for index in 0..cone.lines.len() {
            let line = cone.lines[index].clone();
            let Some(last) = line.iter().rposition(|&coefficient| coefficient != 0) else {
                continue;
            };
            let pivot = if line[last] > 0 { line.clone() } else { opposite(&line) };
            let plane = unit(self.width, last);
            cone = cone.map(|row| slide(row, &pivot, &plane).unwrap_or_else(|| row.clone()));
            cone.lines[index] = line;
        }
        cone.halves().collect()
    }
}
