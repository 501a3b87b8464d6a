package fakehetzner

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type server struct {
	schema.Server
	// pending is the one action that it may have under way.
	pending *action
}

type action struct {
	schema.Action
	due time.Time
	end func(*action)
}

var hostName = regexp.MustCompile(`^[a-zA-Z0-9]([-.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`)

// Add makes a server that has run for a day, as another client would have, and returns its ID.
func (c *Cloud) Add(name, pool string, edits ...func(*schema.Server)) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	s := schema.Server{ID: c.lastID, Name: name, Status: "running", Created: time.Now().Add(-24 * time.Hour), Labels: map[string]string{}}
	s.ServerType, s.Location = c.types[0], locations[0]
	if pool != "" {
		s.Labels["hcloud/node-group"] = pool
	}
	for _, edit := range edits {
		edit(&s)
	}
	c.servers = append(c.servers, &server{Server: s})
	return s.ID
}

// Edit changes a server behind the provider's back.
func (c *Cloud) Edit(id int64, edit func(*schema.Server)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.servers[slices.IndexFunc(c.servers, func(s *server) bool { return s.ID == id })].Server)
}

// Remove deletes a server at once.
func (c *Cloud) Remove(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(id)
}

func (c *Cloud) remove(id int64) {
	c.servers = slices.DeleteFunc(c.servers, func(s *server) bool { return s.ID == id })
}

// Servers returns what exists now, oldest first.
func (c *Cloud) Servers() (servers []schema.Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(time.Now())
	for _, s := range c.servers {
		servers = append(servers, s.Server)
	}
	return servers
}

func (c *Cloud) advance(now time.Time) {
	for _, s := range slices.Clone(c.servers) {
		if a := s.pending; a != nil && !now.Before(a.due) {
			s.pending, a.Status = nil, "success"
			a.end(a)
		}
	}
}

func (c *Cloud) begin(s *server, command string, takes time.Duration, end func(*action)) schema.Action {
	if s.pending != nil {
		s.pending.Status = "success"
	}
	c.lastID++
	s.pending = &action{Action: schema.Action{ID: c.lastID, Command: command, Status: "running", Started: time.Now()}, due: time.Now().Add(takes), end: end}
	c.actions[c.lastID] = s.pending
	return s.pending.Action
}

func (c *Cloud) routeServers() {
	c.routes.HandleFunc("GET /servers", c.list)
	c.routes.HandleFunc("POST /servers", c.create)
	c.routes.HandleFunc("GET /actions", c.listActions)
	c.onServer("GET /servers/{id}", func(w http.ResponseWriter, _ *http.Request, s *server) {
		answer(w, http.StatusOK, schema.ServerGetResponse{Server: s.Server})
	})
	c.onServer("DELETE /servers/{id}", func(w http.ResponseWriter, _ *http.Request, s *server) {
		if s.Protection.Delete {
			refuse(w, http.StatusLocked, "protected", "server is delete protected")
			return
		}
		s.Status = "deleting"
		answer(w, http.StatusOK, schema.ServerDeleteResponse{Action: c.begin(s, "delete_server", c.boot/5, func(*action) { c.remove(s.ID) })})
	})
	c.onServer("POST /servers/{id}/actions/poweron", func(w http.ResponseWriter, _ *http.Request, s *server) {
		s.Status = "starting"
		answer(w, http.StatusCreated, schema.ServerActionPoweronResponse{Action: c.begin(s, "start_server", c.boot, func(*action) { s.Status = "running" })})
	})
	c.onServer("POST /servers/{id}/actions/attach_to_network", func(w http.ResponseWriter, r *http.Request, s *server) {
		if request, valid := decode[schema.ServerActionAttachToNetworkRequest](w, r); valid {
			// The address is the range's first, which lets a test see the range that was asked for.
			attach := func(*action) {
				s.PrivateNet = append(s.PrivateNet, schema.ServerPrivateNet{Network: request.Network, IP: regexp.MustCompile(`0/\d+$`).ReplaceAllString(*request.IPRange, "1")})
			}
			answer(w, http.StatusCreated, schema.ServerActionAttachToNetworkResponse{Action: c.begin(s, "attach_to_network", c.boot/5, attach)})
		}
	})
}

func (c *Cloud) onServer(pattern string, handle func(http.ResponseWriter, *http.Request, *server)) {
	c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch at := slices.IndexFunc(c.servers, func(s *server) bool { return fmt.Sprint(s.ID) == r.PathValue("id") }); {
		case at < 0:
			refuse(w, http.StatusNotFound, "not_found", "server not found")
		case r.Method == http.MethodPost && c.servers[at].pending != nil:
			refuse(w, http.StatusLocked, "locked", "server is locked")
		default:
			handle(w, r, c.servers[at])
		}
	})
}

func (c *Cloud) list(w http.ResponseWriter, r *http.Request) {
	found := []schema.Server{}
	for _, s := range c.servers {
		if selected(r, s.Name, s.Labels) {
			found = append(found, s.Server)
		}
	}
	found, meta := page(r, found)
	answer(w, http.StatusOK, schema.ServerListResponse{Servers: found}, meta)
}

func (c *Cloud) listActions(w http.ResponseWriter, r *http.Request) {
	var found []schema.Action
	for _, text := range r.URL.Query()["id"] {
		if id, _ := strconv.ParseInt(text, 10, 64); c.actions[id] != nil {
			found = append(found, c.actions[id].Action)
		}
	}
	found, meta := page(r, found)
	answer(w, http.StatusOK, schema.ActionListResponse{Actions: found}, meta)
}

func (c *Cloud) create(w http.ResponseWriter, r *http.Request) {
	request, valid := decode[schema.ServerCreateRequest](w, r)
	at := slices.IndexFunc(c.types, func(t schema.ServerType) bool { return t.ID == request.ServerType.ID })
	image := slices.IndexFunc(images, func(i schema.Image) bool { return i.ID == request.Image.ID })
	if !valid {
		return
	}
	if !hostName.MatchString(request.Name) || at < 0 || image < 0 || images[image].Architecture != c.types[at].Architecture {
		refuse(w, http.StatusUnprocessableEntity, "invalid_input", "invalid input in fields 'name', 'server_type' or 'image'")
		return
	}
	// The API does not say in which order it checks. This is the harder one for a client that repeats a request.
	switch kind, stock := c.types[at], c.stockOf(c.types[at].Name, request.Location); {
	case !sold(kind, request.Location):
		refuse(w, http.StatusUnprocessableEntity, "invalid_input", "unsupported location for server type")
	case images[image].DiskSize > float32(kind.Disk):
		refuse(w, http.StatusUnprocessableEntity, "invalid_input", "image disk is bigger than server type disk")
	case c.exceeded(kind) != "":
		refuse(w, http.StatusForbidden, "resource_limit_exceeded", c.exceeded(kind)+" limit exceeded")
	case stock == Refused || stock == SoldOut:
		c.refusals++
		refuse(w, http.StatusPreconditionFailed, "resource_unavailable", "error during placement")
	case slices.ContainsFunc(c.servers, func(s *server) bool { return s.Name == request.Name }):
		refuse(w, http.StatusConflict, "uniqueness_error", "server name is already used")
	default:
		c.creates = append(c.creates, request)
		answer(w, http.StatusCreated, c.build(request, kind))
	}
}

// exceeded names the limit that one more server of that type would break.
func (c *Cloud) exceeded(kind schema.ServerType) string {
	servers, cores := 1, kind.Cores
	for _, s := range c.servers {
		if s.Status == "deleting" {
			continue
		}
		if servers++; s.ServerType.CPUType == "shared" {
			cores += s.ServerType.Cores
		}
	}
	switch {
	case c.limits.Servers > 0 && servers > c.limits.Servers:
		return "server"
	case c.limits.SharedCores > 0 && kind.CPUType == "shared" && cores > c.limits.SharedCores:
		return "shared core"
	}
	return ""
}

func (c *Cloud) build(request schema.ServerCreateRequest, kind schema.ServerType) schema.ServerCreateResponse {
	c.lastID++
	s := &server{Server: schema.Server{
		ID: c.lastID, Name: request.Name, Status: "initializing", Created: time.Now(), Labels: *request.Labels,
		ServerType: kind, Location: schema.Location{Name: request.Location},
	}}
	for _, network := range request.Networks {
		s.PrivateNet = append(s.PrivateNet, schema.ServerPrivateNet{Network: network})
	}
	c.servers = append(c.servers, s)
	takes, end := c.boot, func(*action) { s.Status = "running" }
	switch {
	case c.stockOf(kind.Name, request.Location) == FailsLater:
		takes, end = c.boot/5, func(a *action) {
			a.Status, a.Error = "error", &schema.ActionError{Code: "resource_unavailable", Message: "error during placement"}
			c.remove(s.ID)
		}
	case request.StartAfterCreate != nil && !*request.StartAfterCreate:
		takes, end = c.boot/5, func(*action) { s.Status = "off" }
	}
	return schema.ServerCreateResponse{Action: c.begin(s, "create_server", takes, end), Server: s.Server, RootPassword: new("dummy-root-password")}
}
