// Package notice reads spot warnings and scheduled maintenance from an SQS queue that EventBridge fills.
//
// The queue is also their store: a message is deleted only once it says nothing more, so a new process is sent it again.
package notice

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

const (
	// hiddenSeconds is how soon a message that was kept comes again, and so how long a restart can delay a notice.
	hiddenSeconds = 20
	// pollSeconds and perPoll are the most that SQS allows.
	pollSeconds = 20
	perPoll     = 10
	pollTimeout = 2 * pollSeconds * time.Second
	retryAfter  = 5 * time.Second
)

// Queue holds the notices in force.
type Queue struct {
	api *sqs.Client
	// name may be a URL.
	name string
	now  func() time.Time
	log  *slog.Logger

	// puzzled is when a message that is not understood was last logged. Only Watch uses it.
	puzzled time.Time

	mu      sync.Mutex
	entries map[key]entry
}

func New(config aws.Config, name string, now func() time.Time, log *slog.Logger) *Queue {
	return &Queue{api: sqs.NewFromConfig(config), name: name, now: now, log: log, entries: map[key]entry{}}
}

// Notices returns the most pressing one of each instance, by its ID.
func (q *Queue) Notices() map[string]*cloudprovider.Notice {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, notices := q.now(), map[string]*cloudprovider.Notice{}
	maps.DeleteFunc(q.entries, func(_ key, e entry) bool { return now.After(e.expires) })
	for k, e := range q.entries {
		if other := notices[k.instance]; !e.withdrawn && (other == nil || e.Deadline.Before(other.Deadline)) {
			notices[k.instance] = &e.Notice
		}
	}
	return notices
}

// Watch reads the queue until ctx ends. Each trouble is logged once in a row.
func (q *Queue) Watch(ctx context.Context) {
	var url, logged string
	for {
		var err error
		if url == "" {
			url, err = q.url(ctx)
		}
		if err == nil {
			err = q.poll(ctx, url)
		}
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			logged = ""
			continue
		case err.Error() != logged:
			logged = err.Error()
			q.log.Error("notices of interruption may be missed", "queue", q.name, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryAfter):
		}
	}
}

func (q *Queue) url(ctx context.Context) (string, error) {
	if strings.Contains(q.name, "://") {
		return q.name, nil
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	reply, err := q.api.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.name})
	if err != nil {
		return "", failure.Of("sqs:GetQueueUrl", err)
	}
	return aws.ToString(reply.QueueUrl), nil
}

// poll's error is that of the reading. Trouble with one message must not slow the reading of the rest.
func (q *Queue) poll(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	reply, err := q.api.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &url, MaxNumberOfMessages: perPoll, WaitTimeSeconds: pollSeconds, VisibilityTimeout: hiddenSeconds,
	})
	if err != nil {
		return failure.Of("sqs:ReceiveMessage", err)
	}
	for _, message := range reply.Messages {
		entries, expected := parse(aws.ToString(message.Body))
		if !expected {
			// The queue may be somebody else's.
			if q.now().Sub(q.puzzled) > time.Hour {
				q.puzzled = q.now()
				q.log.Warn("a message is no event of EC2 or AWS Health, and is left in the queue", "queue", q.name, "id", aws.ToString(message.MessageId))
			}
			continue
		}
		if q.take(entries) {
			continue
		}
		if _, err := q.api.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: message.ReceiptHandle}); err != nil && ctx.Err() == nil {
			q.log.Warn("a spent message stays in the queue", "queue", q.name, "error", failure.Of("sqs:DeleteMessage", err))
		}
	}
	return nil
}

// take notes a message's entries, and tells whether any is still the last word. Messages come in any order.
func (q *Queue) take(entries map[key]entry) (current bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for k, e := range entries {
		if known, exists := q.entries[k]; exists && known.sent.After(e.sent) {
			continue
		}
		// One that has expired still overrules those before it.
		q.entries[k] = e
		current = current || q.now().Before(e.expires)
	}
	return current
}

// Check tries the permissions. It may delay one message by a second.
func (q *Queue) Check(ctx context.Context, report func(subject string, err error)) {
	url, err := q.url(ctx)
	report("find the queue "+q.name, err)
	if err != nil {
		return
	}
	_, err = q.api.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &url, WaitTimeSeconds: 1, VisibilityTimeout: 1})
	report("may call sqs:ReceiveMessage", failure.Of("sqs:ReceiveMessage", err))
	_, err = q.api.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: new("none")})
	if code := failure.Code(err); code == "ReceiptHandleIsInvalid" || code == "InvalidParameterValue" {
		err = nil
	}
	report("may call sqs:DeleteMessage", failure.Of("sqs:DeleteMessage", err))
}
