package image

import (
	"archive/tar"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Compiling the real commands once more takes minutes, so that is left to `make test-node`.
func packed(t *testing.T, arch string, made time.Time) v1.Image {
	t.Helper()
	image, err := Pack(fstest.MapFS{
		"forewarm":  {Data: []byte(arch), Mode: 0o700, ModTime: made},
		"etc/roots": {Data: []byte("roots"), Mode: 0o600, ModTime: made},
	}, arch, settings)
	require.NoError(t, err)
	return image
}

func digestOf(t *testing.T, image v1.Image) v1.Hash {
	t.Helper()
	digest, err := image.Digest()
	require.NoError(t, err)
	return digest
}

func TestAnyUserCanReadTheFilesWhateverTheUmask(t *testing.T) {
	contents := mutate.Extract(packed(t, "amd64", time.Now()))
	defer contents.Close()

	modes := map[string]int64{}
	for files := tar.NewReader(contents); ; {
		header, err := files.Next()
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
			break
		}
		modes[filepath.Clean(header.Name)] = header.Mode
	}

	assert.Equal(t, map[string]int64{"etc": 0o755, "etc/roots": 0o644, "forewarm": 0o755}, modes)
}

func TestTheSameFilesGiveTheSameDigest(t *testing.T) {
	assert.Equal(t, digestOf(t, packed(t, "amd64", time.Unix(1e9, 0))), digestOf(t, packed(t, "amd64", time.Now())))
}

func TestOneTagServesEachArchitectureItsOwnImage(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/forewarm:1")
	require.NoError(t, err)
	images := map[string]v1.Image{"amd64": packed(t, "amd64", time.Now()), "arm64": packed(t, "arm64", time.Now())}

	_, err = Push(t.Context(), tag, images["amd64"], images["arm64"])

	require.NoError(t, err)
	for arch, want := range images {
		got, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		require.NoError(t, err)
		assert.NoError(t, validate.Image(got))
		assert.Equal(t, digestOf(t, want), digestOf(t, got))
	}
}

func TestTheImageHoldsRootCertificates(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, writeRoots(dir))

	roots, err := os.ReadFile(filepath.Join(dir, "etc/ssl/certs/ca-certificates.crt"))

	require.NoError(t, err)
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM(roots))
	assert.Greater(t, strings.Count(string(roots), "BEGIN CERTIFICATE"), 50)
}

func TestTheDockerfileEndsInTheSameImage(t *testing.T) {
	dockerfile, err := os.ReadFile("../../../Dockerfile")
	require.NoError(t, err)
	entrypoint, err := json.Marshal(settings.Entrypoint)
	require.NoError(t, err)

	_, lastStage, _ := strings.Cut(string(dockerfile), "FROM scratch\n")

	assert.Equal(t, "COPY --from=build /out /\nUSER "+settings.User+"\nENTRYPOINT "+string(entrypoint)+"\n", lastStage)
}
