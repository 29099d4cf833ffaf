//! Dataflow analysis, dominators and loops over any graph.
