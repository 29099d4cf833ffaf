//! Prints the figures as they come.

use crate::contenders::Contender;
use crate::measure::Figures;

const NAME_WIDTH: usize = 15;
const CELL_WIDTH: usize = 9;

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

    /// Prints the means of the rows since the last means, if there are any.
    pub(crate) fn means(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return;
        }
        self.line("geometric mean", |metric, contender| {
            let logarithms = rows.iter().map(|row| METRICS[metric].ratio(row, contender).ln());
            [String::new(), format!("{:.2}", (logarithms.sum::<f64>() / rows.len() as f64).exp())]
        });
    }
}
