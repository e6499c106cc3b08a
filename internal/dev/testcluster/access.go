package testcluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	signingKeyFile  = "signing.key"
	tokensFile      = "tokens.csv"
)

func (c *Cluster) writeCredentials(context.Context) error {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey(c.options.Address, nil, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, data := range map[string][]byte{
		servingCertFile: servingCert, servingKeyFile: servingKey, signingKeyFile: signingKey,
		tokensFile: []byte(token + ",admin,1,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(c.Dir, name), data, 0o600); err != nil {
			return err
		}
	}
	c.Config = &rest.Config{
		Host:            "https://" + net.JoinHostPort(c.options.Address, c.apiPort),
		TLSClientConfig: rest.TLSClientConfig{CAData: servingCert},
		BearerToken:     token,
		QPS:             -1,
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Kubeconfig = filepath.Join(c.Dir, "kubeconfig")
	return c.writeKubeconfig(c.Kubeconfig, token, "")
}

func (c *Cluster) writeKubeconfig(path, token, namespace string) error {
	const name = "test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

// An Identity is a way into the cluster with only the rights that are bound to one ServiceAccount.
type Identity struct {
	Token      string
	Config     *rest.Config
	Kubeconfig string // a path; its context is in the account's namespace
}

// ServiceAccount returns an account's credentials, creating it if need be.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (Identity, error) {
	if err := c.ensureServiceAccount(ctx, namespace, name); err != nil {
		return Identity{}, err
	}
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).
		CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return Identity{}, fmt.Errorf("request a token for %s/%s: %w", namespace, name, err)
	}
	identity := Identity{
		Token:      request.Status.Token,
		Config:     rest.CopyConfig(c.Config),
		Kubeconfig: filepath.Join(c.Dir, "kubeconfig-"+rand.Text()),
	}
	identity.Config.BearerToken = identity.Token
	return identity, c.writeKubeconfig(identity.Kubeconfig, identity.Token, namespace)
}

func (c *Cluster) ensureServiceAccount(ctx context.Context, namespace, name string) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.Client.CoreV1().ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create service account %s/%s: %w", namespace, name, err)
	}
	return nil
}

// CreateNamespace makes a namespace that accepts pods at once.
func (c *Cluster) CreateNamespace(ctx context.Context, name string, labels map[string]string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	if _, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create namespace %s: %w", name, err)
	}
	return c.ensureServiceAccount(ctx, name, "default")
}
