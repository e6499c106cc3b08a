package store

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/wait"
)

const (
	// startsFormat is the version of the stored form of a pool's cold starts.
	startsFormat = 1
	// mostStartsBytes keeps a list of very long names and messages within a ConfigMap.
	mostStartsBytes = 512 << 10
)

// ColdStarts keeps each pool's latest cold starts in a ConfigMap.
type ColdStarts struct{ byRole[[]wait.Start] }

// NewColdStarts is empty until Start.
func NewColdStarts(client kubernetes.Interface, namespace, instance string) *ColdStarts {
	kind := Kind[[]wait.Start]{Format: startsFormat, Decode: decodeStarts}
	return &ColdStarts{newByRole(client, namespace, naming{instance: instance, role: "starts"}, kind)}
}

func decodeStarts(_ string, data map[string]string) (starts []wait.Start, err error) {
	err = json.Unmarshal([]byte(data["starts"]), &starts)
	return starts, err
}

// Of gives none for a list that cannot be read.
func (c *ColdStarts) Of(pool string) []wait.Start {
	if item := c.Get(pool); item != nil {
		return item.Value
	}
	return nil
}

// Put stores a list that has the latest first. It replaces a damaged list, but not one that a newer version wrote.
func (c *ColdStarts) Put(ctx context.Context, pool string, starts []wait.Start) error {
	text, _ := json.Marshal(starts) // these types always encode
	if len(text) > mostStartsBytes {
		return c.Put(ctx, pool, starts[:len(starts)/2])
	}
	data := map[string]string{"format": strconv.Itoa(startsFormat), "starts": string(text)}
	if err := c.put(ctx, pool, data); !errors.Is(err, errNewerFormat) {
		return err
	}
	return nil
}
