package wire

import "fmt"

// SnapshotVersion is the format of the snapshots that this release writes, and the newest that it reads.
const SnapshotVersion = 1

// CheckSnapshotVersion refuses a snapshot that is too new. No version counts as the first.
func CheckSnapshotVersion(version uint32) error {
	if version > SnapshotVersion {
		return fmt.Errorf("the snapshot has version %d, and this release of plimsoll reads version %d", version, SnapshotVersion)
	}
	return nil
}
