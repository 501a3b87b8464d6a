package fakeaws

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// Queue is an SQS queue.
type Queue struct {
	URL   string
	cloud *Cloud
}

// queueMessage holds the fields of the requests and replies that are used here.
type queueMessage struct {
	QueueName           string            `json:",omitempty"`
	QueueURL            string            `json:"QueueUrl,omitempty"`
	MessageBody         string            `json:",omitempty"`
	AttributeNames      []string          `json:",omitempty"`
	Attributes          map[string]string `json:",omitempty"`
	MaxNumberOfMessages int               `json:",omitempty"`
	VisibilityTimeout   int               `json:",omitempty"`
	WaitTimeSeconds     int               `json:",omitempty"`
}

func (c *Cloud) sqs(action string, request queueMessage) (result queueMessage) {
	c.t.Helper()
	header := signed("sqs", "application/x-amz-json-1.0")
	header.Set("X-Amz-Target", "AmazonSQS."+action)
	body, _ := json.Marshal(request)
	answer := c.forward(http.MethodPost, "/", header, body)
	if err := json.Unmarshal([]byte(answer.body), &result); err != nil || answer.status != http.StatusOK {
		c.t.Errorf("sqs:%s: %d %.500s", action, answer.status, answer.body)
	}
	return result
}

func (c *Cloud) AddQueue(name string) Queue {
	return Queue{URL: c.sqs("CreateQueue", queueMessage{QueueName: name}).QueueURL, cloud: c}
}

func (q Queue) Send(body string) {
	q.cloud.sqs("SendMessage", queueMessage{QueueURL: q.URL, MessageBody: body})
}

// Length counts the messages, hidden ones included.
func (q Queue) Length() int {
	counts := q.cloud.sqs("GetQueueAttributes", queueMessage{QueueURL: q.URL, AttributeNames: []string{"All"}}).Attributes
	return text("", counts["ApproximateNumberOfMessages"]).Int() + text("", counts["ApproximateNumberOfMessagesNotVisible"]).Int()
}

// receive does the waiting of a long poll, which would hold up all of moto, and hides a message for only a second.
func (c *Cloud) receive(call call) reply {
	var request queueMessage
	_ = json.Unmarshal(call.body, &request)
	over := time.After(time.Duration(request.WaitTimeSeconds) * time.Second)
	request.WaitTimeSeconds, request.VisibilityTimeout = 0, 1
	call.body, _ = json.Marshal(request)
	for {
		answer := c.pass(call)
		if answer.status != http.StatusOK || strings.Contains(answer.body, "ReceiptHandle") {
			return answer
		}
		select {
		case <-over:
			return answer
		case <-call.Context().Done():
			return answer
		case <-time.After(250 * time.Millisecond):
		}
	}
}
