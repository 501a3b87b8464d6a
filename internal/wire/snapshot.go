package wire

// SnapshotVersion is the format of the snapshots that this release writes, and the newest that it reads.
const SnapshotVersion = 1
