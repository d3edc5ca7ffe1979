// Package testnet gives benchmarks many addresses, near and far, in a network
// namespace of their own.
package testnet
