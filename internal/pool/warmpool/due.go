package warmpool

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The least time between two writes of one WarmPool's status, by what has changed.
const (
	figuresEvery = time.Second
	// A reason may quote a value that moves at every poll.
	wordsEvery = 30 * time.Second
	spendEvery = time.Hour
)

// due says when a status is to be written. It is false if there is nothing to write.
func due(stored, next Status, lastWrite time.Time) (time.Time, bool) {
	same := equality.Semantic.DeepEqual
	sameButSpend := same(stored.withSpendOf(next), next)
	switch {
	case sameButSpend && stored.Spend == next.Spend, next.yieldsTo(stored):
		return time.Time{}, false
	case sameButSpend && stored.SpendAsOf != nil:
		return stored.SpendAsOf.Add(spendEvery), true
	case same(stored.withSpendOf(next).withoutWords(), next.withoutWords()):
		return lastWrite.Add(wordsEvery), true
	}
	return lastWrite.Add(figuresEvery), true
}

// yieldsTo keeps two installations from overwriting each other for ever. Only the one that has applied the pool always writes.
func (s Status) yieldsTo(stored Status) bool {
	if stored.ServedBy == "" || stored.ServedBy == s.ServedBy {
		return false
	}
	switch s.readyReason() {
	case reasonNoTeam:
		return true
	case reasonApplied:
		return false
	}
	return stored.readyReason() != reasonNoTeam && stored.ObservedGeneration >= s.ObservedGeneration
}

func (s Status) readyReason() string {
	if ready := meta.FindStatusCondition(s.Conditions, conditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

func (s Status) withSpendOf(other Status) Status {
	s.Spend, s.SpendAsOf = other.Spend, other.SpendAsOf
	return s
}

func (s Status) withoutWords() Status {
	conditions := make([]metav1.Condition, len(s.Conditions))
	for i, c := range s.Conditions {
		c.Message = ""
		conditions[i] = c
	}
	s.Reason, s.NextChange, s.NextDesiredPods, s.Conditions = "", nil, nil, conditions
	return s
}
