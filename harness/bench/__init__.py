"""`nictune bench`: ours against the tools that users would pick instead (docs/performance.md)."""
