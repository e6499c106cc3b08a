package doctor

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACalendarPatternThatMatchesNoEvent(t *testing.T) {
	classes, err := filepath.Abs("../../examples/jupyterhub/classes.ics")
	require.NoError(t, err)
	newWard(t).configure("calendars: {exams: {ics: "+classes+", match: Exam}}", "windows: [{calendar: exams, nodeCount: 1}]").
		finds(`warning calendar … calendar exams … match "Exam" matches no event`)
}
