package store

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// OriginWarmPool is never stored: a WarmPool's record lies on top of its spec, as a file pool's does, and has OriginFile.
const OriginWarmPool Origin = "warmPool"

// WarmPoolIdentity tells a WarmPool from an earlier or later one of the same name.
type WarmPoolIdentity struct {
	UID       types.UID `json:"uid,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
}

// Claim makes the record that of a WarmPool, and empties it if it was an earlier one's. The zero identity changes nothing.
func (r *Record) Claim(owner WarmPoolIdentity) error {
	switch {
	case owner.UID == "" || owner.UID == r.WarmPool.UID:
	case owner.CreatedAt.Before(r.WarmPool.CreatedAt):
		return fmt.Errorf("%w: the WarmPool was made again, and this replica has not seen that yet", ErrUnavailable)
	default:
		*r = Record{Origin: OriginFile, WarmPool: owner}
	}
	return nil
}
