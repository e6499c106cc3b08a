package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// progress shows how far a long task is: in place on a terminal, and a line now and then in a log. A short task shows nothing.
type progress struct {
	out      io.Writer
	verb     string
	total    int
	terminal bool

	mu    sync.Mutex
	done  int
	due   time.Time
	shown bool
}

func newProgress(out io.Writer, verb string, total int) *progress {
	file, isFile := out.(*os.File)
	p := &progress{out: out, verb: verb, total: total, terminal: isFile && term.IsTerminal(int(file.Fd()))}
	p.due = time.Now().Add(p.interval())
	return p
}

func (p *progress) interval() time.Duration {
	if p.terminal {
		return 250 * time.Millisecond
	}
	return 5 * time.Second
}

func (p *progress) advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done++; time.Now().Before(p.due) {
		return
	}
	format := "%s: %d%%\n"
	if p.terminal {
		format = "\r%s: %d%%"
	}
	fmt.Fprintf(p.out, format, p.verb, 100*p.done/p.total)
	p.due, p.shown = time.Now().Add(p.interval()), true
}

// finish clears the terminal's line.
func (p *progress) finish() {
	if p.terminal && p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	p.shown = false
}
