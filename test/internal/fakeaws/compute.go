package fakeaws

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The images that the account can launch, and a parameter that names Image until SetParameter says otherwise.
const (
	Image     = "ami-12345678"
	NewImage  = "ami-23456789"
	ArmImage  = "ami-3456789a"
	Parameter = "resolve:ssm:/aws/service/eks/optimized-ami/recommended/image_id"
)

var architectures = map[string]string{Image: "x86_64", NewImage: "x86_64", ArmImage: "arm64"}

// compute is what the proxy adds to moto's EC2. The cloud's lock guards it.
type compute struct {
	stocks       map[string]*stock
	fleets       map[string]fleet
	machines     map[string]*machine
	reservations []*reservation
	// free overrides the number of free addresses, by subnet.
	free      map[string]int
	parameter string
	// hiding is set while lists lack new instances.
	hiding bool
}

// machine is what moto does not know of an instance that a fleet launched.
type machine struct {
	template, version string
	reservation       *reservation
	hidden            bool
	// reason is the code of the reason for its termination.
	reason string
}

type reservation struct {
	id, kind, zone string
	total, used    int
}

func newCompute() compute {
	return compute{stocks: map[string]*stock{}, fleets: map[string]fleet{}, machines: map[string]*machine{}, free: map[string]int{}, parameter: Image}
}

// AddTemplate creates a launch template with Image, and with further parameters under LaunchTemplateData.
func (c *Cloud) AddTemplate(name string, data ...string) {
	c.t.Helper()
	parameters := []string{"LaunchTemplateName=" + name}
	for _, parameter := range append([]string{"ImageId=" + Image}, data...) {
		parameters = append(parameters, "LaunchTemplateData."+parameter)
	}
	c.Call("ec2:CreateLaunchTemplate", parameters...)
}

// AddSubnets creates a VPC with a subnet for each letter, in that zone, tagged cluster=Cluster.
func (c *Cloud) AddSubnets(zones string) (ids []string) {
	c.t.Helper()
	vpc := c.Call("ec2:CreateVpc", "CidrBlock=10.0.0.0/16").At("vpc/vpcId").Text
	for i, zone := range zones {
		ids = append(ids, c.Call("ec2:CreateSubnet", "VpcId="+vpc, fmt.Sprintf("CidrBlock=10.0.%d.0/24", i), fmt.Sprintf("AvailabilityZone=%s%c", Region, zone),
			"TagSpecification.1.ResourceType=subnet", "TagSpecification.1.Tag.1.Key=cluster", "TagSpecification.1.Tag.1.Value="+Cluster).At("subnet/subnetId").Text)
	}
	return ids
}

// SetFree says how many addresses a subnet has free. With none, launches into it fail.
func (c *Cloud) SetFree(subnet string, addresses int) {
	c.locked(func() { c.free[subnet] = addresses })
}

// SetParameter changes the image that Parameter names.
func (c *Cloud) SetParameter(image string) { c.locked(func() { c.parameter = image }) }

// Reserve adds an open capacity reservation for Linux, in the zone with that letter.
func (c *Cloud) Reserve(kind, zone string, count int) {
	c.locked(func() {
		c.reservations = append(c.reservations, &reservation{id: fmt.Sprint("cr-", len(c.reservations)), kind: kind, zone: Region + zone, total: count})
	})
}

// HideNew has EC2 deny all knowledge of the instances that are launched until the function that it returns is called.
func (c *Cloud) HideNew() (catchUp func()) {
	c.locked(func() { c.hiding = true })
	return func() {
		c.locked(func() {
			c.hiding = false
			for _, m := range c.machines {
				m.hidden = false
			}
		})
	}
}

// Terminate ends a fleet's instance for a reason such as Client.InternalError.
func (c *Cloud) Terminate(id, reason string) {
	c.Call("ec2:TerminateInstances", "InstanceId.1="+id)
	c.locked(func() { c.machines[id].reason = reason })
}

// Machine is an instance as it really is.
type Machine struct {
	ID, Type, Zone, Subnet string
	Spot, Running          bool
	Tags                   map[string]string
}

// Machines returns all the account's instances that are not terminated.
func (c *Cloud) Machines() (all []Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, set := range c.Call("ec2:DescribeInstances").At("reservationSet").Children {
		for _, instance := range set.At("instancesSet").Children {
			c.dressInstance(instance)
			state := instance.At("instanceState/name").Text
			m := Machine{
				ID: instance.At("instanceId").Text, Type: instance.At("instanceType").Text, Zone: instance.At("placement/availabilityZone").Text,
				Subnet: instance.At("subnetId").Text, Spot: instance.At("instanceLifecycle").Text == "spot", Running: state == "running", Tags: map[string]string{},
			}
			for _, tag := range instance.At("tagSet").Children {
				m.Tags[tag.At("key").Text] = tag.At("value").Text
			}
			if state != "terminated" {
				all = append(all, m)
			}
		}
	}
	return all
}

func (c *Cloud) dressInstance(instance *Element) {
	if image := instance.At("imageId"); image.Text == Parameter {
		image.Text = Image
	}
	id := instance.At("instanceId").Text
	if state := instance.At("instanceState/name"); state.Text == "running" && c.Now().Sub(c.launched[id]) < c.boot {
		state.Text = "pending"
	}
	m := c.machines[id]
	if m == nil {
		return
	}
	tags := instance.At("tagSet")
	tags.Children = append(tags.Children,
		element("item", text("key", "aws:ec2launchtemplate:id"), text("value", m.template)),
		element("item", text("key", "aws:ec2launchtemplate:version"), text("value", m.version)))
	instance.At("launchTime").Text = c.launched[id].UTC().Format(time.RFC3339)
	if m.reservation != nil {
		instance.At("capacityReservationId").Text = m.reservation.id
	}
	if m.reason != "" {
		instance.At("stateReason").Children = []*Element{text("code", m.reason), text("message", m.reason+": injected")}
	}
}

func (c *Cloud) answerEC2(call call) reply {
	if call.action == "ec2:DescribeInstanceTypes" || call.action == "ec2:DescribeInstanceTypeOfferings" {
		return c.describeTypes(call)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch call.form.Get("Action") {
	case "CreateFleet":
		return c.createFleet(call)
	case "DescribeImages":
		return describeImage(call)
	case "DescribeCapacityReservations":
		return c.describeReservations()
	case "DescribeInstances":
		return c.rewrite(call, c.dressInstances)
	case "DescribeSubnets":
		return c.rewrite(call, func(root *Element) {
			for _, subnet := range root.At("subnetSet").Children {
				if free, set := c.free[subnet.At("subnetId").Text]; set {
					subnet.At("availableIpAddressCount").Text = strconv.Itoa(free)
				}
			}
		})
	case "TerminateInstances":
		if m := c.machines[call.form.Get("InstanceId.1")]; m != nil && m.hidden {
			return call.refusal("InvalidInstanceID.NotFound", "The instance ID does not exist")
		}
	}
	answer := c.pass(call)
	if call.form.Get("ResolveAlias") == "true" {
		answer.body = strings.ReplaceAll(answer.body, Parameter, c.parameter)
	}
	return answer
}

func (c *Cloud) rewrite(call call, edit func(root *Element)) reply {
	if c.pageSize > 0 && call.form.Has("MaxResults") {
		call.form.Set("MaxResults", strconv.Itoa(c.pageSize))
	}
	call.body = []byte(call.form.Encode())
	answer := c.pass(call)
	if answer.status != http.StatusOK {
		return answer
	}
	root := parse(answer.body)
	edit(root)
	return reply{http.StatusOK, root.String()}
}

func (c *Cloud) dressInstances(root *Element) {
	for _, set := range root.At("reservationSet").Children {
		instances := set.At("instancesSet")
		instances.Children = slices.DeleteFunc(instances.Children, func(instance *Element) bool {
			c.dressInstance(instance)
			return cmp.Or(c.machines[instance.At("instanceId").Text], &machine{}).hidden
		})
	}
}

// typeReplies holds moto's answers, which are slow and the same for every account.
var typeReplies sync.Map

// describeTypes cuts a region down to the types that have a price.
func (c *Cloud) describeTypes(call call) reply {
	form := maps.Clone(call.form)
	if !form.Has("InstanceType.1") {
		name := "InstanceType."
		if call.action == "ec2:DescribeInstanceTypeOfferings" {
			name = "Filter.1.Value."
			form.Set("Filter.1.Name", "instance-type")
		}
		for i, kind := range priced("") {
			form.Set(name+strconv.Itoa(i+1), kind)
		}
	}
	call.body = []byte(form.Encode())
	answer, _ := typeReplies.LoadOrStore(string(call.body), sync.OnceValue(func() reply { return c.pass(call) }))
	return answer.(func() reply)()
}

func describeImage(call call) reply {
	id := call.form.Get("ImageId.1")
	if architectures[id] == "" {
		return call.refusal("InvalidAMIID.NotFound", "The image id '["+id+"]' does not exist")
	}
	image := element("item", text("imageId", id), text("architecture", architectures[id]), text("virtualizationType", "hvm"), text("enaSupport", "true"),
		text("bootMode", "uefi-preferred"), text("platformDetails", "Linux/UNIX"),
		element("blockDeviceMapping", element("item", text("deviceName", "/dev/xvda"), element("ebs", text("volumeSize", "51")))))
	return reply{http.StatusOK, element("DescribeImagesResponse", element("imagesSet", image)).String()}
}

func (c *Cloud) describeReservations() reply {
	set := element("capacityReservationSet")
	for _, r := range c.reservations {
		set.Children = append(set.Children, element("item",
			text("capacityReservationId", r.id), text("instanceType", r.kind), text("availabilityZone", r.zone), text("instancePlatform", "Linux/UNIX"),
			text("totalInstanceCount", strconv.Itoa(r.total)), text("availableInstanceCount", strconv.Itoa(r.total-r.used))))
	}
	return reply{http.StatusOK, element("DescribeCapacityReservationsResponse", set).String()}
}
