package store

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// MaxHoldCount is the most placeholders that one hold may ask for. Larger counts could overflow when they are added up.
const MaxHoldCount = 100_000

// checkHolds catches edits by hand that are valid JSON, and would silently change the count. Text is the holds as stored.
func checkHolds(holds []Hold, text string) error {
	for _, hold := range holds {
		switch {
		case hold.ID == "" || hold.ExpiresAt.IsZero() || hold.NodeCount < 0 || hold.Floor < 0:
			return fmt.Errorf("holds: %q needs an id, an expiresAt and a count that is not negative", hold.ID)
		case max(hold.NodeCount, hold.Floor) > MaxHoldCount:
			return fmt.Errorf("holds: %q has a count above %d", hold.ID, MaxHoldCount)
		}
	}
	if !slices.ContainsFunc(holds, Hold.hasNoCount) {
		return nil
	}
	// A hold for zero is stored with no count. One with a number under an unknown name was meant to hold something.
	var stored []map[string]json.RawMessage
	_ = json.Unmarshal([]byte(text), &stored) // it has just been read as holds
	for i, hold := range holds {
		if !hold.hasNoCount() {
			continue
		}
		for name, value := range stored[i] {
			var number json.Number
			if typeOfField(reflect.TypeFor[Hold](), name) == nil && json.Unmarshal(value, &number) == nil && number != "" {
				return fmt.Errorf("holds: %q has no nodeCount or floor, but the unknown field %q", hold.ID, name)
			}
		}
	}
	return nil
}

func (h Hold) hasNoCount() bool { return h.NodeCount == 0 && h.Floor == 0 }

func checkOverrides(overrides Overrides) error {
	for _, override := range overrides {
		if len(override.Path) == 0 || len(override.Value) == 0 {
			return fmt.Errorf("overrides: %q needs a path and a value", override.Field())
		}
	}
	return nil
}
