package wire

// How readers ask over HTTP, through the API server's proxy, which carries no gRPC.
const (
	// ReaderTokenHeader holds a service account's token. The API server drops the Authorization header.
	ReaderTokenHeader = "Plimsoll-Reader-Token"
	// PlanPath answers a GetPlanRequest, which is the query's "request" as JSON. With status 200 the body is
	// a GetPlanResponse, and otherwise a google.rpc.Status, if its type is ProtobufType.
	PlanPath     = "/api/plan"
	ProtobufType = "application/x-protobuf"
)
