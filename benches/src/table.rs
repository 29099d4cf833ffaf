//! Prints the figures as they come.

use crate::contenders::Contender;
use crate::measure::Figures;

const NAME_WIDTH: usize = 15;
const CELL_WIDTH: usize = 10;

struct Metric {
    title: &'static str,
    decimals: usize,
    read: fn(&Figures) -> f64,
    /// Whether the ratio is the baseline's figure over the contender's, not the other way round.
    is_speed_up: bool,
}

const METRICS: [Metric; 4] = [
    Metric {
        title: "compile ms, times faster",
        decimals: 1,
        read: |f| f.compile_seconds * 1e3,
        is_speed_up: true,
    },
    Metric {
        title: "run ms, over LLVM's",
        decimals: 0,
        read: |f| f.run_seconds * 1e3,
        is_speed_up: false,
    },
    Metric {
        title: "code bytes, over LLVM's",
        decimals: 0,
        read: |f| f.code_bytes as f64,
        is_speed_up: false,
    },
    Metric {
        title: "compiler MiB, over LLVM's",
        decimals: 0,
        read: |f| f.peak_bytes as f64 / f64::from(1 << 20),
        is_speed_up: false,
    },
];
const COMPILE_TIME: usize = 0;
const RUN_TIME: usize = 1;

impl Metric {
    fn ratio(&self, row: &[Figures], contender: usize) -> f64 {
        let ratio = (self.read)(&row[contender]) / (self.read)(&row[0]);
        if self.is_speed_up { ratio.recip() } else { ratio }
    }
}

pub(crate) struct Table {
    contenders: usize,
    rows: Vec<Vec<Figures>>,
}

impl Table {
    pub(crate) fn start(contenders: &[Contender]) -> Self {
        let width = CELL_WIDTH * (2 * contenders.len() - 1);
        let titles: String =
            METRICS.iter().map(|metric| format!(" |{:>width$}", metric.title)).collect();
        println!("{:NAME_WIDTH$}{titles}", "");
        let table = Self { contenders: contenders.len(), rows: Vec::new() };
        table.line("program", |_, contender| [contenders[contender].name().into(), "ratio".into()]);
        table
    }

    /// Prints a line, where `cells` gives the figure and the ratio for a metric and a contender.
    fn line(&self, name: &str, cells: impl Fn(usize, usize) -> [String; 2]) {
        let mut line = format!("{name:NAME_WIDTH$}");
        for metric in 0..METRICS.len() {
            line += " |";
            for contender in 0..self.contenders {
                let shown =
                    cells(metric, contender).into_iter().take(if contender == 0 { 1 } else { 2 });
                line.extend(shown.map(|cell| format!("{cell:>CELL_WIDTH$}")));
            }
        }
        println!("{line}");
    }

    fn cells(row: &[Figures], metric: usize, contender: usize) -> [String; 2] {
        let metric = &METRICS[metric];
        let figure = format!("{:.*}", metric.decimals, (metric.read)(&row[contender]));
        [figure, format!("{:.2}", metric.ratio(row, contender))]
    }

    pub(crate) fn row(&mut self, name: &str, row: &[Figures]) {
        self.line(name, |metric, contender| Self::cells(row, metric, contender));
        self.rows.push(row.into());
    }

    /// A row for a program that ends too soon to be timed. It counts in no mean.
    pub(crate) fn row_without_run_time(&self, name: &str, row: &[Figures]) {
        self.line(name, |metric, contender| match metric {
            RUN_TIME => Default::default(),
            _ => Self::cells(row, metric, contender),
        });
    }

    /// Prints the means of the rows since the last means, if there are any. Gives how much faster
    /// than the baseline each contender compiles, and how much longer its code runs.
    pub(crate) fn means(&mut self) -> Vec<(f64, f64)> {
        let rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return Vec::new();
        }
        let mean = |metric: usize, contender| {
            geometric_mean(rows.iter().map(|row| METRICS[metric].ratio(row, contender)))
        };
        self.line("geometric mean", |metric, contender| {
            [String::new(), format!("{:.3}", mean(metric, contender))]
        });
        (0..self.contenders).map(|each| (mean(COMPILE_TIME, each), mean(RUN_TIME, each))).collect()
    }
}

/// A table of pairs of figures, each with the second over the first.
pub(crate) struct Pairs<const N: usize> {
    ratios: [Vec<f64>; N],
}

impl<const N: usize> Pairs<N> {
    fn line(name: &str, cells: [[String; 3]; N]) {
        let cells =
            cells.map(|[first, second, ratio]| format!(" |{first:>14}{second:>12}{ratio:>7}"));
        println!("{name:NAME_WIDTH$}{}", cells.concat());
    }

    pub(crate) fn start(titles: [[&str; 2]; N]) -> Self {
        Self::line(
            "program",
            titles.map(|[first, second]| [first, second, "ratio"].map(Into::into)),
        );
        Self { ratios: [const { Vec::new() }; N] }
    }

    /// Prints a row. A pair that has nothing to measure counts in no mean.
    pub(crate) fn row(&mut self, name: &str, pairs: [[f64; 2]; N]) {
        for (ratios, [first, second]) in self.ratios.iter_mut().zip(pairs) {
            ratios.extend((first > 0.0).then(|| second / first));
        }
        let cells =
            |[a, b]: [f64; 2]| [format!("{a:.1}"), format!("{b:.1}"), format!("{:.2}", b / a)];
        Self::line(name, pairs.map(cells));
    }

    pub(crate) fn means(&self) {
        let mean = |ratios: &Vec<f64>| format!("{:.3}", geometric_mean(ratios.iter().copied()));
        Self::line(
            "geometric mean",
            self.ratios.each_ref().map(|all| [String::new(), String::new(), mean(all)]),
        );
    }
}

pub(crate) fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
