// Package bench measures sshure beside its peers. Run it with scripts/bench.
//
// A row is a Benchmark function that calls onBothLinks, and there compares one
// contender of ours with its peers. They take turns against one real sshd, each
// result is checked, and the table gives the median of each.
package bench
