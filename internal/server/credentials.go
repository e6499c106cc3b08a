package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"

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

const (
	apiGroup = "forewarm.io"
	// ownAudience lets a caller send a token that is worth nothing to the API server itself.
	ownAudience = "forewarm"

	reviewsKept   = 4096
	reviewKeptFor = 10 * time.Second
	reviewTimeout = 5 * time.Second
)

// reviews asks Kubernetes whose a token is and what they may do.
type reviews struct {
	client    kubernetes.Interface
	users     *recent[*kubernetesUser]
	decisions *recent[bool]
	// newTokens bounds what callers who have proved nothing can ask of the API server.
	newTokens *rate.Limiter
}

type kubernetesUser struct {
	authenticationv1.UserInfo
	tokenDigest string
}

func newReviews(client kubernetes.Interface) *reviews {
	return &reviews{client: client, users: newRecent[*kubernetesUser](), decisions: newRecent[bool](), newTokens: rate.NewLimiter(20, 200)}
}

// user returns nil if Kubernetes does not know the token.
func (r *reviews) user(token string) (*kubernetesUser, error) {
	if r.client == nil {
		return nil, nil
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(token)))
	user, err := r.users.get(digest, func(ctx context.Context) (*kubernetesUser, error) {
		if err := r.newTokens.Wait(ctx); err != nil {
			return nil, fmt.Errorf("too many new tokens: %w", err)
		}
		for _, audiences := range [][]string{nil, {ownAudience}} {
			review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}}
			review, err := r.client.AuthenticationV1().TokenReviews().Create(ctx, review, metav1.CreateOptions{})
			if err != nil {
				return nil, err
			}
			if review.Status.Authenticated {
				return &kubernetesUser{review.Status.User, digest}, nil
			}
		}
		return nil, nil
	})
	switch {
	case apierrors.IsForbidden(err):
		return nil, problem(http.StatusUnauthorized, "the token is not one of auth.tokens, and the daemon lacks the right to create TokenReviews")
	case err != nil:
		// The caller has proved nothing, and the error names the API server.
		return nil, problem(http.StatusServiceUnavailable, "the token is not one of auth.tokens, and Kubernetes could not be asked about it")
	}
	return user, nil
}

func (r *reviews) allowed(user *kubernetesUser, need right, on target) (bool, error) {
	key := strings.Join([]string{user.tokenDigest, need.verb, need.subresource, on.resource, on.namespace, on.name}, " ")
	allowed, err := r.decisions.get(key, func(ctx context.Context) (bool, error) {
		spec := authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Group: apiGroup, Resource: on.resource, Subresource: need.subresource, Verb: need.verb, Namespace: on.namespace, Name: on.name,
			},
		}
		for name, values := range user.Extra {
			spec.Extra[name] = authorizationv1.ExtraValue(values)
		}
		review, err := r.client.AuthorizationV1().SubjectAccessReviews().
			Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	})
	if err != nil {
		return false, problem(http.StatusServiceUnavailable, "ask Kubernetes what %s may do: %v", user.Username, err)
	}
	return allowed, nil
}

// recent keeps answers briefly, and asks once for callers who come together. It keeps no errors.
type recent[T any] struct {
	answers *cache.LRUExpireCache
	asking  singleflight.Group
}

func newRecent[T any]() *recent[T] { return &recent[T]{answers: cache.NewLRUExpireCache(reviewsKept)} }

func (r *recent[T]) get(key string, ask func(context.Context) (T, error)) (T, error) {
	if answer, found := r.answers.Get(key); found {
		return answer.(T), nil
	}
	answer, err, _ := r.asking.Do(key, func() (any, error) {
		// Not the request's context: others may be waiting for this answer.
		ctx, cancel := context.WithTimeout(context.Background(), reviewTimeout)
		defer cancel()
		answer, err := ask(ctx)
		if err == nil {
			r.answers.Add(key, answer, reviewKeptFor)
		}
		return answer, err
	})
	return answer.(T), err
}
