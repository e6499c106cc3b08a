package provisioner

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
)

func TestAListOfSeveralPagesIsWholeAndKeepsToItsSelector(t *testing.T) {
	t.Parallel()
	configMaps := cluster.Client.CoreV1().ConfigMaps(cluster.Namespace(t))
	var wanted []string
	var creators errgroup.Group
	creators.SetLimit(podWriters)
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

	options := watchOptions[*class]{labels: "wanted=true", trim: func(live runtime.Object) *class { return &class{identity(live.(manifest))} }}
	var pages []int
	answer, err := options.listTrimmed(t.Context(), func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page, err := configMaps.List(ctx, next)
		pages = append(pages, len(page.Items))
		return page, err
	})

	require.NoError(t, err)
	assert.Equal(t, []int{pageSize, len(wanted) - pageSize}, pages)
	list := answer.(*internalversion.List)
	var names []string
	for _, object := range list.Items {
		names = append(names, object.(listed).item.GetName())
	}
	assert.Equal(t, wanted, names)
	assert.NotEmpty(t, list.ResourceVersion, "the watch starts from it")
}
