package store

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// The memory's mostPods repeats the id and selector of each hold that does not refill, and so can be as large as the holds.
// When the two would not fit, its entries are stored under this key instead, by digest. That takes 22 KB at the most.
const shortMostPodsKey = "mostPodsByDigest"

// mostPodsName is the scheduler's name for a hold in Memory.MostPods.
func (h Hold) mostPodsName() string { return strings.TrimSpace(h.ID + " " + h.PodSelector) }

func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// shortenMostPods moves the entries from the record to data, if it must.
func (r *Record) shortenMostPods(data map[string]string) {
	delete(data, shortMostPodsKey)
	if len(r.Memory.MostPods) == 0 {
		return
	}
	rest := *r
	rest.Memory.MostPods = nil
	// Whatever fails to encode here fails again for the caller.
	others, _ := encode(rest, data)
	entries, _ := json.Marshal(r.Memory.MostPods)
	if sizeOf(others, nil).all+len(entries) <= maxRequestedBytes {
		return
	}
	short, long := map[string]int{}, maps.Clone(r.Memory.MostPods)
	for _, hold := range r.Holds {
		if most, counted := long[hold.mostPodsName()]; counted {
			short[digest(hold.mostPodsName())] = most
			delete(long, hold.mostPodsName())
		}
	}
	text, _ := json.Marshal(short) // text and numbers always encode
	data[shortMostPodsKey], r.Memory.MostPods = string(text), long
}

func (r *Record) expandMostPods(data map[string]string) error {
	text, present := data[shortMostPodsKey]
	if !present {
		return nil
	}
	var short map[string]int
	if err := json.Unmarshal([]byte(text), &short); err != nil {
		return fmt.Errorf("%s: %w", shortMostPodsKey, err)
	}
	if r.Memory.MostPods == nil {
		r.Memory.MostPods = map[string]int{}
	}
	for _, hold := range r.Holds {
		if most, counted := short[digest(hold.mostPodsName())]; counted {
			r.Memory.MostPods[hold.mostPodsName()] = max(most, r.Memory.MostPods[hold.mostPodsName()])
		}
	}
	return nil
}
