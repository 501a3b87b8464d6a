AWSTemplateFormatVersion: "2010-09-09"
Description: An SQS queue of spot warnings and scheduled maintenance for plimsoll-aws. It has the stack's name.
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: {Ref: AWS::StackName}
      # The longest that SQS allows. A notice stays in the queue for as long as it holds.
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2, aws.health]
        detail-type: [EC2 Spot Instance Interruption Warning, AWS Health Event]
      Targets:
        - Id: queue
          Arn: {"Fn::GetAtt": [Queue, Arn]}
  OnlyTheRuleSends:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: Queue}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: {"Fn::GetAtt": [Queue, Arn]}
            Condition:
              ArnEquals: {"aws:SourceArn": {"Fn::GetAtt": [Rule, Arn]}}
