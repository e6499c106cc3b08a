package server

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/forewarm/forewarm/config"
)

// tokenFiles knows the tokens of auth.tokens. Removing or emptying a file revokes its token.
type tokenFiles struct {
	log *slog.Logger

	mu     sync.Mutex
	config *config.File
	readAt time.Time
	// digests is by path, and nil for a file that holds no token.
	digests map[string][]byte
}

// matching returns every entry whose file holds the token.
func (t *tokenFiles) matching(file *config.File, token string) []config.Token {
	digests, digest := t.current(file), sha256.Sum256([]byte(token))
	var entries []config.Token
	for _, entry := range file.Auth.Tokens {
		if subtle.ConstantTimeCompare(digests[entry.TokenFile], digest[:]) == 1 {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (t *tokenFiles) current(file *config.File) map[string][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.config == file && time.Since(t.readAt) < rereadAfter {
		return t.digests
	}
	digests := map[string][]byte{}
	for _, entry := range file.Auth.Tokens {
		digest, err := digestOf(entry.TokenFile)
		if before, seen := t.digests[entry.TokenFile]; err != nil && (before != nil || !seen) {
			t.log.Warn("a token is refused until its file can be read", "name", entry.Name, "file", entry.TokenFile, "error", err)
		}
		digests[entry.TokenFile] = digest
	}
	t.config, t.readAt, t.digests = file, time.Now(), digests
	return digests
}

func digestOf(path string) ([]byte, error) {
	token, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if token = bytes.TrimSpace(token); len(token) == 0 {
		return nil, errors.New("the file is empty")
	}
	digest := sha256.Sum256(token)
	return digest[:], nil
}
