package watch

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestAListOfSeveralPagesIsWholeAndKeepsToItsSelector(t *testing.T) {
	cluster := testcluster.New(t, testcluster.Options{NoControllers: true, NoScheduler: true})
	configMaps := cluster.Client.CoreV1().ConfigMaps(cluster.Namespace(t))
	var wanted []string
	var creators errgroup.Group
	creators.SetLimit(8)
	for i := range pageSize + 20 {
		meta := metav1.ObjectMeta{Name: fmt.Sprintf("c%03d", i), Labels: map[string]string{"wanted": fmt.Sprint(i%30 > 0)}}
		if i%30 > 0 {
			wanted = append(wanted, meta.Name)
		}
		creators.Go(func() error {
			_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(t, creators.Wait())
	require.Greater(t, len(wanted), pageSize)

	var pages []int
	source := &cache.ListWatch{ListWithContextFunc: func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page, err := configMaps.List(ctx, next)
		pages = append(pages, len(page.Items))
		return page, err
	}}
	c := New(Options[*corev1.ConfigMap, *metav1.ObjectMeta]{
		Source: source, Example: &corev1.ConfigMap{}, Trim: func(live *corev1.ConfigMap) *metav1.ObjectMeta { return &live.ObjectMeta },
	})
	answer, err := c.listTrimmed(t.Context(), source, metav1.ListOptions{LabelSelector: "wanted=true"})

	require.NoError(t, err)
	assert.Equal(t, []int{pageSize, len(wanted) - pageSize}, pages)
	list := answer.(*internalversion.List)
	var names []string
	for _, object := range list.Items {
		names = append(names, object.(listed).kept.GetName())
	}
	assert.Equal(t, wanted, names)
	assert.NotEmpty(t, list.ResourceVersion, "the watch starts from it")
}
