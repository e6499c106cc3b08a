package config

// Role is what a caller of the API may do. Each role includes the ones before it.
type Role string

// The roles.
const (
	RoleViewer    Role = "viewer"
	RoleRequester Role = "requester"
	RoleAdmin     Role = "admin"
)

// Auth says who may call the API, beside the holders of Kubernetes tokens.
type Auth struct {
	AnonymousViewer bool
	Tokens          []Token
}

// Token is a bearer token kept in a file.
type Token struct {
	Name      string
	TokenFile string
	Role      Role
	// Pools limits the token; empty is all pools.
	Pools []string
}
