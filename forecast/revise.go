package forecast

// Revise replaces a sample that the model has seen, for data that was not complete when it was first read.
// Several must come in time order. It reports false if it ignores the sample, or doubts it.
func (m *Model) Revise(sample Sample) bool {
	if !sample.usable() || sample.At.After(m.latest.At) {
		return false
	}
	if sample.At.After(m.believed.At) {
		// Nothing has been learnt from this step on, so it can be taken afresh.
		m.screen.forget(sample.At)
		m.latest = m.believed
		m.observe(sample)
		return m.doubt == nil
	}
	back := int((m.last.Sub(sample.At) + m.options.Step/2) / m.options.Step)
	value := float32(sample.Value)
	if back >= len(m.history) || m.screen.outlier(value) || value == 0 {
		return false
	}
	m.history[len(m.history)-1-back] = value
	if t := m.experts.tracker; t != nil && back < len(t.past) {
		t.past[len(t.past)-1-back].value = value
	}
	if sample.At.Equal(m.believed.At) {
		change := sample.Value - m.believed.Demand
		m.believed.Demand = sample.Value
		m.believed.Bound, m.target = max(sample.Value, m.believed.Bound+change), max(sample.Value, m.target+change)
		if m.doubt == nil {
			m.latest = m.believed
		}
	}
	return true
}
